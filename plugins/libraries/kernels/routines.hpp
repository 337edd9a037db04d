// The vector routines behind the speed plugins. Each works on one task's share, with plain pointers; the plugins plan
// the tasks and own the memory. Images are channels-last.
#pragma once

#include <cstdint>

namespace kernels {

/// The right-hand side of a product: `depth` rows of `width` values. Row k starts at
/// block_offsets[k / block] + k % block * row_stride, where a block is one tap of a convolution's window.
struct Weights {
  const float* data;
  const int64_t* block_offsets;
  int64_t block;
  int64_t depth;
  int64_t width;
  int64_t row_stride;
  int64_t column_stride;
};

/// Consecutive rows of the weights, and where their factors start, counted from a pixel's source.
struct Segment {
  int64_t source;
  int64_t first_row;
  int64_t length;
};
struct Pixel {
  int64_t source;
  int64_t target;
};
/// The pixels of an image that see the same taps. Padding is never multiplied: it is simply in no segment.
struct PixelClass {
  const Pixel* pixels;
  int64_t pixel_count;
  const Segment* segments;
  int64_t segment_count;
};

/// For each item and pixel: target[0 .. width) = bias + the sum over its segments of source[k * step] * weights[k].
/// A matrix product is the case of one pixel and one segment.
struct Product {
  const float* source;
  int64_t source_item_stride;
  int64_t step;
  float* target;
  int64_t target_item_stride;
  int64_t items;
  const PixelClass* classes;
  int64_t class_count;
  Weights weights;
  const float* bias;       ///< may be null
  bool is_sparse = false;  ///< a matrix product with so many zeros in `source` that passing over them pays
};

/// Rows of a convolution's weight gradient that share their pixels, such as all input channels of one tap.
struct TapGroup {
  const int64_t* row_sources;
  int64_t row_count;
  const int32_t* pixel_sources;  ///< for each output pixel of an image; -1 where the tap falls on padding
};

/// sums[row][column] = the sum over items and pixels of input[pixel source + row source] * gradient[pixel][column].
struct Correlation {
  const float* input;
  int64_t input_item_stride;
  const float* gradient;
  int64_t pixels;
  int64_t width;
  const TapGroup* groups;
  int64_t group_count;
  int64_t rows;  ///< of all groups together
};

struct Pooling {
  int64_t window;  ///< 0 for none
  int64_t stride;
  int64_t padding;
  int64_t in_height;
  int64_t in_width;
  int64_t height;
  int64_t width;
};

/// y = max_pool(relu(x * scale + shift + residual)), with each stage optional, but not both residual and pooling.
struct Normalization {
  int64_t channels;
  const float* x;
  const float* mean;  ///< subtracted from x first, which keeps a large mean from costing precision
  const float* scale;
  const float* shift;
  const float* residual;
  bool relu;
  Pooling pooling;
  float* y;
  uint8_t* winners;  ///< with pooling, if backward will follow: the place in each window that passes the gradient
  float* winning_x;
};

/// With g the gradient just after the normalization: dx = g * scale + (x - mean) * slope + offset.
struct NormalizationGradient {
  Normalization forward;
  const float* dy;
  const float* slope;
  const float* offset;
  float* dx;
  float* dresidual;
};

struct AdamStep {
  float decay_factor;  ///< AdamW's, on the parameter
  float l2;            ///< Adam's, on the gradient
  float one_minus_beta1;
  float beta2;
  float one_minus_beta2;
  float step_size;
  float inverse_root_correction;
  float eps;
};

struct Routines {
  const char* name;
  /// Products work on this many columns at a time.
  int64_t panel;
  /// Floats of scratch that `multiply` needs. `correlate` needs another (rows + 1) * panel.
  int64_t scratch;
  void (*multiply)(const Product& product, int64_t first_column, int64_t first_item, int64_t end_item, float* scratch);
  /// For a matrix product whose `step` or `source_item_stride` is 1.
  void (*multiply_sparse)(const Product& product, int64_t first_column, int64_t end_column, int64_t first_item,
                          int64_t end_item, float* scratch);
  /// Writes out[column * rows + row] for one panel's columns, and their gradients' plain sums to `totals`.
  void (*correlate)(const Correlation& correlation, int64_t first_column, int64_t first_item, int64_t end_item,
                    float* out, float* totals, float* scratch);
  /// Adds, for each channel, the sum of x - pivot and of its square to sums[0 .. channels) and the next `channels`.
  void (*moments)(const float* x, int64_t pixels, int64_t channels, const float* pivot, double* sums);
  /// From `first` to `end` counts pixels or, with pooling, images.
  void (*normalize)(const Normalization& normalization, int64_t first, int64_t end);
  /// Adds the sums of g and of g * (x - mean), laid out as for `moments`.
  void (*gradient_sums)(const NormalizationGradient& gradient, int64_t first, int64_t end, double* sums);
  void (*gradient_inputs)(const NormalizationGradient& gradient, int64_t first, int64_t end);
  void (*adam)(const AdamStep& step, float* parameter, const float* gradient, float* average, float* square,
               int64_t count);
};

extern const Routines baseline_routines;
extern const Routines avx2_routines;
extern const Routines avx512_routines;

/// The widest that this processor runs, or the one that SLUICE_KERNELS names if that is narrower.
const Routines& routines();

}  // namespace kernels
