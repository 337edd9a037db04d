// Batch norm, with the residual sum, ReLU and max pooling that follow it, in as few passes over memory as possible.
#pragma once

#include "vec.hpp"

namespace kernels {
namespace {

constexpr int32_t no_winner = 255;

/// Calls `visit(first, end, channel, part)` for runs of pixels short enough to stay in the nearest cache while each
/// vector of channels passes over them, and to be summed in single precision.
void in_strips(int64_t first, int64_t end, int64_t channels, const auto& visit) {
  const int64_t strip = most(8, least(128, 2048 / channels));
  for (; first < end; first += strip) {
    for (int64_t c = 0; c < channels; c += lanes)
      visit((first * channels) + c, least(first + strip, end) * channels, c, Part(channels - c));
  }
}

inline void add_to(double* sums, Part part, Vec value) {
  for (int64_t i = 0; i < lanes; ++i) {
    if (i < part.count()) sums[i] += value[i];
  }
}

inline void moments(const float* x, int64_t pixels, int64_t channels, const float* pivot, double* sums) {
  in_strips(0, pixels, channels, [&](int64_t at, int64_t end, int64_t c, Part part) {
    const Vec centre = part.load(pivot + c);
    Vec sum{};
    Vec squares{};
    for (; at < end; at += channels) {
      const Vec value = part.load(x + at) - centre;
      sum += value;
      squares += value * value;
    }
    add_to(sums + c, part, sum);
    add_to(sums + channels + c, part, squares);
  });
}

/// One vector of channels' normalization.
struct Affine {
  Affine(const Normalization& n, int64_t c, Part part)
      : mean(part.load(n.mean + c)), scale(part.load(n.scale + c)), shift(part.load(n.shift + c)) {}
  Vec operator()(Vec x) const { return ((x - mean) * scale) + shift; }
  Vec mean;
  Vec scale;
  Vec shift;
};

/// NaN passes, as in ATen.
inline Vec rectified(Vec value) { return value < 0 ? Vec{} : value; }

/// Calls `run` with the pooling's window, stride and padding, as constants for the two common kinds.
void with_pooling(const Pooling& p, const auto& run) {
  using std::integral_constant;
  if (p.window == 2 && p.stride == 2 && p.padding == 0) {
    run(integral_constant<int64_t, 2>(), integral_constant<int64_t, 2>(), integral_constant<int64_t, 0>());
  } else if (p.window == 3 && p.stride == 2 && p.padding == 1) {
    run(integral_constant<int64_t, 3>(), integral_constant<int64_t, 2>(), integral_constant<int64_t, 1>());
  } else {
    run(p.window, p.stride, p.padding);
  }
}

/// Calls `visit(offset, place)` for each input pixel in the window of the output pixel (y, x).
[[gnu::always_inline]] inline void in_window(const Pooling& p, int64_t y, int64_t x, auto window, auto stride,
                                             auto padding, const auto& visit) {
  for (int64_t dy = 0; dy < window; ++dy) {
    for (int64_t dx = 0; dx < window; ++dx) {
      const int64_t row = (y * stride) - padding + dy;
      const int64_t column = (x * stride) - padding + dx;
      if (padding > 0 && (row < 0 || row >= p.in_height || column < 0 || column >= p.in_width)) continue;
      visit((row * p.in_width) + column, static_cast<int32_t>((dy * window) + dx));
    }
  }
}

/// Calls `visit(image, y, channel, part)` for each output row, with the image's offset in x.
void in_pooled_rows(const Normalization& n, int64_t first, int64_t end, const auto& visit) {
  for (int64_t image = first; image < end; ++image) {
    for (int64_t y = 0; y < n.pooling.height; ++y) {
      for (int64_t c = 0; c < n.channels; c += lanes) visit(image, y, c, Part(n.channels - c));
    }
  }
}

inline void normalize_and_pool(const Normalization n, int64_t first, int64_t end) {
  const Pooling& p = n.pooling;
  with_pooling(p, [&](auto window, auto stride, auto padding) {
    in_pooled_rows(n, first, end, [&](int64_t image, int64_t y, int64_t c, Part part) {
      const Affine affine(n, c, part);
      const float* pixels = n.x + (image * p.in_height * p.in_width * n.channels) + c;
      for (int64_t x = 0, at = (((image * p.height) + y) * p.width * n.channels) + c; x < p.width;
           ++x, at += n.channels) {
        Vec best = splat(-__builtin_inff());
        Vec best_x{};
        Ints winner = Ints{} + no_winner;
        in_window(p, y, x, window, stride, padding, [&](int64_t pixel, int32_t place) {
          const Vec raw = part.load(pixels + (pixel * n.channels));
          const Vec value = affine(raw);
          const auto wins = (value > best) | (value != value);  // NOLINT(misc-redundant-expression): NaN wins
          best = wins ? value : best;
          best_x = wins ? raw : best_x;
          winner = wins ? Ints{} + place : winner;
        });
        part.store(n.y + at, n.relu ? rectified(best) : best);
        if (n.winners == nullptr) continue;
        part.store(n.winners + at, n.relu ? (best <= 0 ? Ints{} + no_winner : winner) : winner);
        part.store(n.winning_x + at, best_x);
      }
    });
  });
}

inline void normalize(const Normalization& given, int64_t first, int64_t end) {
  const Normalization n = given;  // a copy, which the stores below cannot be thought to change
  if (n.pooling.window > 0) {
    normalize_and_pool(n, first, end);
    return;
  }
  in_strips(first, end, n.channels, [&](int64_t at, int64_t stop, int64_t c, Part part) {
    const Affine affine(n, c, part);
    for (; at < stop; at += n.channels) {
      Vec value = affine(part.load(n.x + at));
      if (n.residual != nullptr) value += part.load(n.residual + at);
      part.store(n.y + at, n.relu ? rectified(value) : value);
    }
  });
}

/// The part of dy that gets back through the pooling and the ReLU.
inline Vec surviving(const NormalizationGradient& g, Part part, int64_t at) {
  const Vec dy = part.load(g.dy + at);
  if (g.forward.pooling.window > 0) return part.load(g.forward.winners + at) == no_winner ? Vec{} : dy;
  return g.forward.relu ? (part.load(g.forward.y + at) <= 0 ? Vec{} : dy) : dy;
}

inline void gradient_sums(const NormalizationGradient& g, int64_t first, int64_t end, double* sums) {
  const Normalization& n = g.forward;
  // After pooling only the winners count, so the large input need not be read at all.
  const bool pooled = n.pooling.window > 0;
  const int64_t pixels = pooled ? n.pooling.height * n.pooling.width : 1;
  const float* x = pooled ? n.winning_x : n.x;
  in_strips(first * pixels, end * pixels, n.channels, [&](int64_t at, int64_t stop, int64_t c, Part part) {
    const Vec mean = part.load(n.mean + c);
    Vec sum{};
    Vec weighted{};
    for (; at < stop; at += n.channels) {
      const Vec gradient = surviving(g, part, at);
      sum += gradient;
      weighted += gradient * (part.load(x + at) - mean);
    }
    add_to(sums + c, part, sum);
    add_to(sums + n.channels + c, part, weighted);
  });
}

/// Writes dx for pixels `first` to `end`. `incoming(part, at)` gives g.
void write_dx(const NormalizationGradient& g, int64_t first, int64_t end, const auto& incoming) {
  const Normalization& n = g.forward;
  in_strips(first, end, n.channels, [&](int64_t at, int64_t stop, int64_t c, Part part) {
    const Affine affine(n, c, part);
    const Vec slope = part.load(g.slope + c);
    const Vec offset = part.load(g.offset + c);
    for (; at < stop; at += n.channels) {
      const Vec gradient = incoming(part, at);
      if (g.dresidual != nullptr) part.store(g.dresidual + at, gradient);
      // Running statistics give no slope, and then a NaN in x must not reach dx.
      part.store(g.dx + at, (gradient * affine.scale) +
                                (slope == 0 ? Vec{} : (part.load(n.x + at) - affine.mean) * slope) + offset);
    }
  });
}

inline void gradient_inputs(const NormalizationGradient& given, int64_t first, int64_t end) {
  const NormalizationGradient g = given;
  const Normalization& n = g.forward;
  const Pooling& p = n.pooling;
  if (p.window == 0) {
    write_dx(g, first, end, [&](Part part, int64_t at) { return surviving(g, part, at); });
    return;
  }
  const int64_t pixels = p.in_height * p.in_width;
  for (int64_t next = first; next < end; ++next) {  // an image at a time, so that the second pass finds dx in the cache
    write_dx(g, next * pixels, (next + 1) * pixels, [](Part /*part*/, int64_t /*at*/) { return Vec{}; });
    with_pooling(p, [&](auto window, auto stride, auto padding) {
      in_pooled_rows(n, next, next + 1, [&](int64_t image, int64_t y, int64_t c, Part part) {
        const Vec scale = part.load(n.scale + c);
        float* dx = g.dx + (image * pixels * n.channels) + c;
        for (int64_t x = 0, at = (((image * p.height) + y) * p.width * n.channels) + c; x < p.width;
             ++x, at += n.channels) {
          const Vec gradient = part.load(g.dy + at) * scale;
          const Ints winner = part.load(n.winners + at);
          in_window(p, y, x, window, stride, padding, [&](int64_t pixel, int32_t place) {
            float* target = dx + (pixel * n.channels);
            part.store(target, part.load(target) + (winner == place ? gradient : Vec{}));
          });
        }
      });
    });
  }
}

}  // namespace
}  // namespace kernels
