// Compiled once for each instruction set, with ROUTINES naming its table.
#include "../vector/math.hpp"
#include "vector_products.hpp"

namespace kernels {
namespace {

void rms_norm(const RmsNorm& given, int64_t first, int64_t end) {
  const RmsNorm n = given;
  for (int64_t row = first, at = first * n.width; row < end; ++row, at += n.width) {
    Vec squares{};
    in_vectors(n.width, [&](int64_t i, Part part) {
      Vec value = part.load(n.x, at + i);
      if (n.residual) part.store(n.sum, at + i, value += part.load(n.residual, at + i));
      squares += value * value;
    });
    const float scale = 1 / __builtin_sqrtf((sum_of(squares) / static_cast<float>(n.width)) + n.eps);
    in_vectors(n.width, [&](int64_t i, Part part) {
      part.store(n.y, at + i, part.load(n.sum, at + i) * scale * part.load(n.weight + i));
    });
    n.scales[row] = scale;
  }
}

void rms_norm_gradients(const RmsNormGradient& given, int64_t first, int64_t end, float* sums) {
  const RmsNormGradient g = given;
  const RmsNorm& n = g.forward;
  for (int64_t row = first, at = first * n.width; row < end; ++row, at += n.width) {
    const float scale = n.scales[row];
    Vec weighted{};
    in_vectors(n.width, [&](int64_t i, Part part) {
      prefetch(as<char>(n.sum + (at + i + (2 * n.width))), 0);
      const Vec along = part.load(g.dy, at + i) * part.load(n.sum, at + i) * scale;
      weighted += along * part.load(n.weight + i);
      if (sums != nullptr) part.store(sums + i, part.load(sums + i) + along);
    });
    const float slope = sum_of(weighted) / static_cast<float>(n.width) * scale;
    in_vectors(n.width, [&](int64_t i, Part part) {
      Vec value = ((part.load(g.dy, at + i) * part.load(n.weight + i)) - (part.load(n.sum, at + i) * slope)) * scale;
      if (g.dsum_from_outside) value += part.load(g.dsum_from_outside, at + i);
      part.store(g.dsum, at + i, value);
      if (g.dsum_again) part.store(g.dsum_again, at + i, value);
    });
  }
}

void rotate(const Rotation& given) {
  const Rotation r = given;
  in_vectors(r.half, [&](int64_t i, Part part) {
    const Vec first_cos = part.load(r.cos + i);
    const Vec second_cos = part.load(r.cos + r.half + i);
    const Vec into_first = r.is_transposed ? part.load(r.sin + r.half + i) : -part.load(r.sin + i);
    const Vec into_second = r.is_transposed ? -part.load(r.sin + i) : part.load(r.sin + r.half + i);
    for (int64_t head = 0; head < r.heads; ++head) {
      const Vec first = part.load(r.x, (head * r.x_pitch) + i);
      const Vec second = part.load(r.x, (head * r.x_pitch) + r.half + i);
      part.store(r.y, (head * r.y_pitch) + i, (first * first_cos) + (second * into_first));
      part.store(r.y, (head * r.y_pitch) + r.half + i, (second * second_cos) + (first * into_second));
    }
  });
}

void gate(const Gating& given, int64_t first, int64_t end) {
  constexpr int64_t ahead = 1024;
  const Gating g = given;
  with_type(g.x, [&]<class T>() {
    const T* gates = as<T>(g.gate) + first;
    const T* x = as<T>(g.x) + first;
    with_activation(g.activation, [&]<Activation::Kind Kind>() {
      if (!g.dy) {
        in_vectors(end - first, [&, y = as<T>(g.y) + first](int64_t i, Part part) {
          part.store(y + i,
                     activate<Kind>(g.activation, stream(part, gates + i, ahead)).y * stream(part, x + i, ahead));
        });
        return;
      }
      in_vectors(end - first, [&, dgate = as<T>(g.dgate) + first, dx = as<T>(g.dx) + first](int64_t i, Part part) {
        const Vec dy = stream(part, as<T>(g.dy) + first + i, ahead);
        const Activated opened =
            activate<Kind>(g.activation, stream(part, gates + i, ahead), dy * stream(part, x + i, ahead));
        part.store(dgate + i, opened.dx);
        part.store(dx + i, dy * opened.y);
      });
    });
  });
}

Prediction predict(float* logits, int64_t classes, const LogitScale& given, int64_t label, float factor,
                   Values slopes) {
  const LogitScale scale = given;
  const Vec lowest = splat(-__builtin_inff());
  const auto within = [](Part part) { return lane_numbers() < static_cast<int32_t>(part.count()); };
  const bool is_scaled = scale.is_capped || scale.inner * scale.outer != 1;
  Vec highest = lowest;
  in_vectors(classes, [&](int64_t i, Part part) {
    Vec value = stream(part, logits + i, 1024);
    if (is_scaled) {
      value *= scale.inner;
      if (scale.is_capped) value = (2.0F * sigmoid(2.0F * value)) - 1.0F;
      part.store(logits + i, value *= scale.outer);
    }
    highest = (within(part) & (value > highest)) != 0 ? value : highest;
  });
  const float top = highest_of(highest);
  Vec total{};
  Vec moment{};
  Vec earliest = splat(-static_cast<float>(classes - 1));  // negated, and exact for up to 2^24 classes
  in_vectors(classes, [&](int64_t i, Part part) {
    const Vec below = part.load(logits + i) - top;
    const Vec power = part.only(exponential(below));
    total += power;
    moment += power > 0 ? power * below : Vec{};
    const Vec place = -__builtin_convertvector(lane_numbers() + static_cast<int32_t>(i), Vec);
    earliest = ((below == 0) & (place > earliest)) != 0 ? place : earliest;
  });
  const float share = 1 / sum_of(total);
  const float log_total = -__builtin_logf(share);
  const Prediction prediction{log_total - (logits[label] - top), static_cast<int64_t>(-highest_of(earliest)), share,
                              log_total - (sum_of(moment) * share)};
  if (!slopes) return prediction;
  in_vectors(classes, [&](int64_t i, Part part) {
    const Vec value = part.load(logits + i);
    const Vec wanted = lane_numbers() == static_cast<int32_t>(label - i) ? splat(1) : Vec{};
    Vec slope = ((exponential(value - top) * share) - wanted) * (factor * scale.inner * scale.outer);
    if (scale.is_capped) slope *= 1.0F - (value * value * (1 / (scale.outer * scale.outer)));
    part.store(slopes, i, slope);
  });
  return prediction;
}

}  // namespace

constinit const LanguageRoutines ROUTINES{.scratch = (block_rows + ProductSum::most_rows) * panel,
                                          .multiply_sum = multiply_sum,
                                          .rms_norm = rms_norm,
                                          .rms_norm_gradients = rms_norm_gradients,
                                          .rotate = rotate,
                                          .gate = gate,
                                          .predict = predict};

}  // namespace kernels
