// The vector routines for the layers of language models. They follow the rules of ../routines.hpp.
#pragma once

#include "../routines.hpp"

namespace kernels {

/// left * right. The left factor lies in rows, and one of the right factor's strides is 1.
struct Term {
  Values left;
  int64_t left_pitch;
  int64_t depth;
  Values right;
  int64_t row_stride;
  int64_t column_stride;
};

/// target = scale * (the sum of the terms) + bias, rounded only once. The left factors are of one type, in which the
/// right ones are multiplied, whichever they have.
struct ProductSum {
  static constexpr int64_t most_rows = 768;  ///< in one call of the routine

  const Term* terms;
  int64_t term_count;
  int64_t rows;
  int64_t width;
  Values target;
  int64_t pitch;
  const float* bias = nullptr;
  float scale = 1;
};

/// y = weight * sum / sqrt(mean(sum^2) + eps) over rows, where sum = x + residual, or without a residual, x itself.
struct RmsNorm {
  int64_t width;
  Values x;
  Values residual;
  const float* weight;
  float eps;
  Values sum;
  Values y;
  float* scales;  ///< for each row, 1 over that root
};

struct RmsNormGradient {
  RmsNorm forward;
  Values dy;
  Values dsum_from_outside;  ///< may be null
  Values dsum;
  Values dsum_again;  ///< for a term of another type; may be null
};

/// y = x * cos + cat(-second half of x, first half) * sin, for all heads of one position.
struct Rotation {
  Values x;
  int64_t x_pitch;
  Values y;
  int64_t y_pitch;
  int64_t heads;
  int64_t half;
  const float* cos;
  const float* sin;
  bool is_transposed;  ///< as for the gradient
};

/// y = activation(gate) * x. With `dy`, it gives the gradients instead. All are of one type.
struct Gating {
  Activation activation;
  Values gate;
  Values x;
  Values y;
  Values dy;
  Values dgate;
  Values dx;
};

/// What a language model makes of its head's products: outer * tanh(inner * x), or without the cap, outer * inner * x.
struct LogitScale {
  float inner = 1;
  bool is_capped = false;
  float outer = 1;
};

struct Prediction {
  float loss;
  int64_t likeliest;
  float probability;
  float entropy;
};

struct LanguageRoutines {
  /// Floats of scratch that `multiply_sum` needs.
  int64_t scratch;
  /// One panel of columns.
  void (*multiply_sum)(const ProductSum& sum, int64_t first_column, Range rows, float* scratch);
  void (*rms_norm)(const RmsNorm& norm, int64_t first, int64_t end);
  /// Adds the weight's gradient to `sums`, unless that is null.
  void (*rms_norm_gradients)(const RmsNormGradient& gradient, int64_t first, int64_t end, float* sums);
  void (*rotate)(const Rotation& rotation);
  void (*gate)(const Gating& gating, int64_t first, int64_t end);
  /// From one row of products, which it overwrites. `slopes`, which may be null or take their place, get the gradient
  /// of factor * loss.
  Prediction (*predict)(float* products, int64_t classes, const LogitScale& scale, int64_t label, float factor,
                        Values slopes);
};

extern const LanguageRoutines baseline_language_routines;
extern const LanguageRoutines avx2_language_routines;
extern const LanguageRoutines avx512_language_routines;
extern const LanguageRoutines avx512_bf16_language_routines;

/// For the same instruction set as routines().
const LanguageRoutines& language_routines();

}  // namespace kernels
