// Layer norm and attention's softmax, which each finish a row while it is in the nearest cache.
#pragma once

#include "math.hpp"

namespace kernels {
namespace {

inline void normalize_rows(const LayerNorm& given, int64_t first, int64_t end) {
  const LayerNorm n = given;
  const float share = 1.0F / static_cast<float>(n.width);
  for (int64_t row = first, at = first * n.width; row < end; ++row, at += n.width) {
    const Values sum = n.sum + at;
    Vec total{};
    in_vectors(n.width, [&](int64_t i, Part part) {
      Vec value = part.load(n.x, at + i);
      if (n.residual) {
        if (n.dropout.is_on()) value *= dropout_factors(n.dropout, at + i);
        part.store(sum, i, value += part.load(n.residual, at + i));
      }
      total += value;
    });
    const float mean = sum_of(total) * share;
    Vec squares{};
    in_vectors(n.width, [&](int64_t i, Part part) {
      const Vec centred = part.only(part.load(sum, i) - mean);
      squares += centred * centred;
    });
    const float scale = 1 / __builtin_sqrtf((sum_of(squares) * share) + n.eps);
    in_vectors(n.width, [&](int64_t i, Part part) {
      const Vec normal = (part.load(sum, i) - mean) * scale;
      part.store(n.y, at + i, (normal * part.load(n.weight + i)) + (n.bias != nullptr ? part.load(n.bias + i) : Vec{}));
    });
    n.statistics[2 * row] = mean;
    n.statistics[(2 * row) + 1] = scale;
  }
}

inline void row_gradients(const LayerNormGradient& given, int64_t first, int64_t end, float* sums) {
  const LayerNormGradient g = given;
  const LayerNorm& n = g.forward;
  const float share = 1.0F / static_cast<float>(n.width);
  for (int64_t row = first, at = first * n.width; row < end; ++row, at += n.width) {
    const float mean = n.statistics[2 * row];
    const float scale = n.statistics[(2 * row) + 1];
    const auto normal = [&](int64_t i, Part part) { return (part.load(n.sum, at + i) - mean) * scale; };
    Vec plain{};
    Vec weighted{};
    in_vectors(n.width, [&](int64_t i, Part part) {
      const Vec dy = part.load(g.dy, at + i);
      const Vec along = dy * normal(i, part);
      plain += dy * part.load(n.weight + i);
      weighted += along * part.load(n.weight + i);
      store(sums + (2 * i), load(sums + (2 * i)) + along);
      store(sums + (2 * i) + lanes, load(sums + (2 * i) + lanes) + dy);
    });
    const float offset = sum_of(plain) * share;
    const float slope = sum_of(weighted) * share;
    in_vectors(n.width, [&](int64_t i, Part part) {
      Vec value = ((part.load(g.dy, at + i) * part.load(n.weight + i)) - offset - (normal(i, part) * slope)) * scale;
      if (g.dsum_from_outside) value += part.load(g.dsum_from_outside, at + i);
      part.store(g.dsum, at + i, value);
      if (g.dx) part.store(g.dx, at + i, n.dropout.is_on() ? value * dropout_factors(n.dropout, at + i) : value);
    });
  }
}

inline void layer_norm_gradients(const LayerNormGradient& g, int64_t first, int64_t end, double* sums, float* scratch) {
  constexpr int64_t block = 64;  // rows that are summed in single precision
  const int64_t width = g.forward.width;
  for (; first < end; first += block) {
    for (int64_t i = 0; i < 2 * (width + lanes); ++i) scratch[i] = 0;
    row_gradients(g, first, least(first + block, end), scratch);
    in_vectors(width, [&](int64_t i, Part part) {
      add_to(sums + i, part, load(scratch + (2 * i)));
      add_to(sums + width + i, part, load(scratch + (2 * i) + lanes));
    });
  }
}

/// Scales and masks a row of scores, and returns the highest.
inline float mask_scores(const Softmax& s, int64_t row, float* scores) {
  const Vec barred = splat(-__builtin_inff());
  const auto seen = static_cast<int32_t>(s.is_causal ? least(s.first_query + row + 1, s.keys) : s.keys);
  Vec highest = barred;
  in_vectors(s.keys, [&](int64_t i, Part part) {
    Vec value = part.load(scores + i) * s.scale;
    if (s.allowed != nullptr) value += part.load(s.allowed + (row * s.mask_pitch) + i) != 0 ? Vec{} : barred;
    if (s.bias != nullptr) value += part.load(s.bias + (row * s.mask_pitch) + i);
    value = lane_numbers() + static_cast<int32_t>(i) < seen ? value : barred;
    store(scores + i, value);
    highest = value > highest ? value : highest;
  });
  const float top = highest_of(highest);
  return top == -__builtin_inff() ? 0 : top;
}

/// Turns such a row into the powers that softmax divides by their sum, and returns 1 over that sum.
inline float exponentiate(float* scores, int64_t keys, float top) {
  Vec total{};
  for (int64_t i = 0; i < keys; i += lanes) {
    const Vec power = exponential(load(scores + i) - top);
    store(scores + i, power);
    total += power;
  }
  const float sum = sum_of(total);
  return sum == 0 ? 0 : 1 / sum;  // a query that may see no key gets zeros, as in ATen
}

inline void softmax(const Softmax& given, float* scores, float* gradients) {
  const Softmax s = given;
  // Each pass over a short row waits for the sum of the last. Taking several rows through each lets them overlap.
  constexpr int64_t together = 8;
  float shares[together];
  for (int64_t row = 0; row < s.rows; ++row) {
    const int64_t count = row % together == 0 ? least(together, s.rows - row) : 0;
    for (int64_t r = 0; r < count; ++r) shares[r] = mask_scores(s, row + r, scores + ((row + r) * s.pitch));
    for (int64_t r = 0; r < count; ++r) shares[r] = exponentiate(scores + ((row + r) * s.pitch), s.keys, shares[r]);
    const int64_t at = row * s.pitch;
    float* weights = scores + at;
    const float share = shares[row % together];
    const auto factors = [&](int64_t i) {
      return s.dropout.is_on() ? dropout_factors(s.dropout, s.first_index + (row * s.keys) + i) : splat(1);
    };
    if (gradients == nullptr) {
      for (int64_t i = 0; i < s.keys; i += lanes)
        Part().store(s.weights, at + i, load(weights + i) * share * factors(i));
      continue;
    }
    float* slopes = gradients + at;
    Vec total{};
    in_vectors(s.keys, [&](int64_t i, Part part) {
      const Vec weighted = load(weights + i) * share * factors(i) * part.load(slopes + i);
      store(slopes + i, weighted);
      total += weighted;
    });
    const float mean = sum_of(total);
    in_vectors(s.keys, [&](int64_t i, Part part) {
      const Vec weight = load(weights + i) * share;
      const Vec slope = load(slopes + i) - (weight * mean);
      if (s.bias_gradient != nullptr) part.store(s.bias_gradient + (row * s.keys) + i, slope);
      Part().store(s.score_gradients, at + i, slope * s.scale);
      Part().store(s.weights, at + i, weight * factors(i));
    });
  }
}

}  // namespace
}  // namespace kernels
