// Batch norm, with the residual sum, activation and max pooling that follow it, in as few passes over memory as
// possible.
#pragma once

#include "math.hpp"

namespace kernels {
namespace {

constexpr int32_t no_winner = 255;

/// How many values make a strip: a run of pixels short enough to stay in the nearest cache while each vector of
/// channels passes over them, and to be summed in single precision.
inline int64_t strip_of(int64_t channels) { return most(8, least(128, 2048 / channels)) * channels; }

/// Calls `visit(first, end, channel, part)` for each vector of channels of each strip. A pass that follows another goes
/// `backwards`, and so begins with what is still in the cache.
void in_strips(int64_t first, int64_t end, int64_t channels, bool backwards, const auto& visit) {
  const int64_t strip = strip_of(channels);
  const int64_t count = (((end - first) * channels) + strip - 1) / strip;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t start = (first * channels) + ((backwards ? count - 1 - i : i) * strip);
    in_vectors(channels,
               [&](int64_t c, Part part) { visit(start + c, least(start + strip, end * channels), c, part); });
  }
}

inline void sum_columns(Values x, int64_t rows, int64_t columns, float* sums) {
  const int64_t ahead = strip_of(columns);
  with_type(x, [&]<class T>() {
    in_strips(0, rows, columns, false, [&](int64_t at, int64_t end, int64_t c, Part part) {
      Vec sum{};
      for (; at < end; at += columns) sum += stream(part, as<T>(x) + at, ahead);
      part.store(sums + c, part.load(sums + c) + sum);
    });
  });
}

template <class T>
void moments_of(const T* x, int64_t pixels, int64_t channels, const float* pivot, double* sums) {
  const int64_t ahead = strip_of(channels);
  in_strips(0, pixels, channels, false, [&](int64_t at, int64_t end, int64_t c, Part part) {
    const Vec centre = part.load(pivot + c);
    Vec sum{};
    Vec squares{};
    for (; at < end; at += channels) {
      const Vec value = stream(part, x + at, ahead) - centre;
      sum += value;
      squares += value * value;
    }
    add_to(sums + c, part, sum);
    add_to(sums + channels + c, part, squares);
  });
}

inline void moments(Values x, int64_t pixels, int64_t channels, const float* pivot, double* sums) {
  with_type(x, [&]<class T>() { moments_of(as<T>(x), pixels, channels, pivot, sums); });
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
#pragma GCC unroll 3
  for (int64_t dy = 0; dy < window; ++dy) {
#pragma GCC unroll 3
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

/// Without a backward to follow, `NotesWinners` is off, and the compiler drops all that finds them.
template <class T, bool NotesWinners>
void normalize_and_pool(const Normalization n, int64_t first, int64_t end) {
  const Pooling& p = n.pooling;
  const bool relu = n.activation.kind == Activation::relu;
  with_pooling(p, [&](auto window, auto stride, auto padding) {
    in_pooled_rows(n, first, end, [&](int64_t image, int64_t y, int64_t c, Part part) {
      const Affine affine(n, c, part);
      const T* pixels = as<T>(n.x) + (image * p.in_height * p.in_width * n.channels) + c;
      for (int64_t x = 0, at = (((image * p.height) + y) * p.width * n.channels) + c; x < p.width;
           ++x, at += n.channels) {
        Vec best = splat(-__builtin_inff());
        Vec best_x{};
        Ints winner = Ints{} + no_winner;
        in_window(p, y, x, window, stride, padding, [&](int64_t pixel, int32_t place) {
          if (place % window >= window - stride && place / window >= window - stride)
            prefetch(pixels + (pixel * n.channels), stride * p.in_width * n.channels);
          const Vec raw = part.load(pixels + (pixel * n.channels));
          const Vec value = affine(raw);
          const auto wins = (value > best) | (value != value);  // NOLINT(misc-redundant-expression): NaN wins
          best = wins ? value : best;
          best_x = wins ? raw : best_x;
          winner = wins ? Ints{} + place : winner;
        });
        part.store(as<T>(n.y) + at, relu ? activate<Activation::relu>({}, best).y : best);
        if (!NotesWinners) continue;
        part.store(n.winners + at, relu ? (best <= 0 ? Ints{} + no_winner : winner) : winner);
        part.store(as<T>(n.winning_x) + at, best_x);
      }
    });
  });
}

template <class T>
void normalize_as(const Normalization& given, int64_t first, int64_t end) {
  const Normalization n = given;  // a copy, which the stores below cannot be thought to change
  if (n.pooling.window > 0) {
    (n.winners != nullptr ? normalize_and_pool<T, true> : normalize_and_pool<T, false>)(n, first, end);
    return;
  }
  const int64_t ahead = -strip_of(n.channels);
  with_activation(n.activation, [&]<Activation::Kind Kind>() {
    in_strips(first, end, n.channels, true, [&](int64_t at, int64_t stop, int64_t c, Part part) {
      const Affine affine(n, c, part);
      for (; at < stop; at += n.channels) {
        Vec value = affine(stream(part, as<T>(n.x) + at, ahead));
        if (n.residual) value += stream(part, as<T>(n.residual) + at, ahead);
        prefetch(as<T>(n.y) + at, ahead);
        part.store(as<T>(n.y) + at, activate<Kind>(n.activation, value).y);
      }
    });
  });
}

inline void normalize(const Normalization& n, int64_t first, int64_t end) {
  with_type(n.x, [&]<class T>() { normalize_as<T>(n, first, end); });
}

/// Calls `run(surviving)`, where `surviving(part, at, normal)` is the part of dy that gets back to the normalized
/// value.
template <class T>
void with_surviving(const NormalizationGradient& g, int64_t ahead, const auto& run) {
  const Normalization& n = g.forward;
  if (n.pooling.window > 0) {
    run([&](Part part, int64_t at, Vec /*normal*/) {
      return part.load(n.winners + at) == no_winner ? Vec{} : stream(part, as<T>(g.dy) + at, ahead);
    });
  } else if (n.residual && n.activation.kind == Activation::relu) {
    run([&](Part part, int64_t at, Vec /*normal*/) {
      return activate<Activation::relu>({}, stream(part, as<T>(n.y) + at, ahead), stream(part, as<T>(g.dy) + at, ahead))
          .dx;
    });
  } else {
    with_activation(n.activation, [&]<Activation::Kind Kind>() {
      run([&](Part part, int64_t at, Vec normal) {
        return activate<Kind>(n.activation, normal, stream(part, as<T>(g.dy) + at, ahead)).dx;
      });
    });
  }
}

template <class T>
void gradient_sums_as(const NormalizationGradient& given, int64_t first, int64_t end, double* sums) {
  const NormalizationGradient g = given;
  const Normalization& n = g.forward;
  // After pooling only the winners count, so the large input need not be read at all.
  const bool pooled = n.pooling.window > 0;
  const int64_t pixels = pooled ? n.pooling.height * n.pooling.width : 1;
  const T* x = as<T>(pooled ? n.winning_x : n.x);
  const int64_t ahead = strip_of(n.channels);
  with_surviving<T>(g, ahead, [&](const auto& surviving) {
    in_strips(first * pixels, end * pixels, n.channels, false, [&](int64_t at, int64_t stop, int64_t c, Part part) {
      const Affine affine(n, c, part);
      Vec sum{};
      Vec weighted{};
      for (; at < stop; at += n.channels) {
        const Vec value = stream(part, x + at, ahead);
        const Vec gradient = surviving(part, at, affine(value));
        sum += gradient;
        weighted += gradient * (value - affine.mean);
      }
      add_to(sums + c, part, sum);
      add_to(sums + n.channels + c, part, weighted);
    });
  });
}

inline void gradient_sums(const NormalizationGradient& g, int64_t first, int64_t end, double* sums) {
  with_type(g.dy, [&]<class T>() { gradient_sums_as<T>(g, first, end, sums); });
}

/// Writes dx for pixels `first` to `end`. `surviving` gives g, as above.
template <class T>
void write_dx(const NormalizationGradient& g, int64_t first, int64_t end, const auto& surviving) {
  const Normalization& n = g.forward;
  const int64_t ahead = -strip_of(n.channels);
  in_strips(first, end, n.channels, true, [&](int64_t at, int64_t stop, int64_t c, Part part) {
    const Affine affine(n, c, part);
    const Vec slope = part.load(g.slope + c);
    const Vec offset = part.load(g.offset + c);
    for (; at < stop; at += n.channels) {
      const Vec value = stream(part, as<T>(n.x) + at, ahead);
      const Vec gradient = surviving(part, at, affine(value));
      if (g.dresidual) part.store(as<T>(g.dresidual) + at, gradient);
      prefetch(as<T>(g.dx) + at, ahead);
      // Running statistics give no slope, and then a NaN in x must not reach dx.
      part.store(as<T>(g.dx) + at,
                 (gradient * affine.scale) + (slope == 0 ? Vec{} : (value - affine.mean) * slope) + offset);
    }
  });
}

template <class T>
void gradient_inputs_as(const NormalizationGradient& given, int64_t first, int64_t end) {
  const NormalizationGradient g = given;
  const Normalization& n = g.forward;
  const Pooling& p = n.pooling;
  if (p.window == 0) {
    with_surviving<T>(g, -strip_of(n.channels), [&](const auto& surviving) { write_dx<T>(g, first, end, surviving); });
    return;
  }
  const int64_t pixels = p.in_height * p.in_width;
  for (int64_t next = first; next < end; ++next) {  // an image at a time, so that the second pass finds dx in the cache
    write_dx<T>(g, next * pixels, (next + 1) * pixels,
                [](Part /*part*/, int64_t /*at*/, Vec /*normal*/) { return Vec{}; });
    with_pooling(p, [&](auto window, auto stride, auto padding) {
      in_pooled_rows(n, next, next + 1, [&](int64_t image, int64_t y, int64_t c, Part part) {
        const Vec scale = part.load(n.scale + c);
        T* dx = as<T>(g.dx) + (image * pixels * n.channels) + c;
        for (int64_t x = 0, at = (((image * p.height) + y) * p.width * n.channels) + c; x < p.width;
             ++x, at += n.channels) {
          const Vec gradient = part.load(as<T>(g.dy) + at) * scale;
          const Ints winner = part.load(n.winners + at);
          in_window(p, y, x, window, stride, padding, [&](int64_t pixel, int32_t place) {
            T* target = dx + (pixel * n.channels);
            part.store(target, part.load(target) + (winner == place ? gradient : Vec{}));
          });
        }
      });
    });
  }
}

inline void gradient_inputs(const NormalizationGradient& g, int64_t first, int64_t end) {
  with_type(g.dy, [&]<class T>() { gradient_inputs_as<T>(g, first, end); });
}

}  // namespace
}  // namespace kernels
