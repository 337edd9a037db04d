// The vector routines behind the speed plugins. Each works on one task's share, with plain pointers; the plugins plan
// the tasks and own the memory. Images are channels-last.
#pragma once

#include <cstdint>

namespace kernels {

using Bfloat16 = uint16_t;

/// An array in either precision. Whichever it is, arithmetic and sums are in float32.
struct Values {
  Values() = default;
  [[gnu::always_inline]] Values(const float* floats) : data(const_cast<float*>(floats)) {}
  [[gnu::always_inline]] Values(void* first, bool in_bfloat16) : data(first), is_bfloat16(in_bfloat16) {}
  [[gnu::always_inline]] explicit operator bool() const { return data != nullptr; }
  [[gnu::always_inline]] Values operator+(int64_t count) const {
    return {static_cast<char*>(data) + (count * (is_bfloat16 ? 2 : 4)), is_bfloat16};
  }

  void* data = nullptr;
  bool is_bfloat16 = false;
};

struct Range {
  int64_t first;
  int64_t end;
};

struct Activation {
  enum Kind : uint8_t { none, relu, hardtanh, leaky_relu, hardswish, silu, gelu, tanh_gelu, kind_count };
  Kind kind = none;
  float first = 0;  ///< hardtanh's lower bound, or leaky_relu's slope
  float second = 0;
};

/// A layer's sums become activation(sum * scale + shift + residual) as they are stored. Each part may be absent.
struct Epilogue {
  const float* scale = nullptr;  ///< for each column, and given together with `shift`
  const float* shift = nullptr;
  Values residual;  ///< of the target's type and layout
  Activation activation;
};

/// The right-hand side of a product: `depth` rows of `width` values. Row k starts at
/// block_offsets[k / block] + k % block * row_stride, where a block is one tap of a convolution's window.
struct Weights {
  Values data;
  const int64_t* block_offsets;
  int64_t block;
  int64_t depth;
  int64_t width;
  int64_t row_stride;
  int64_t column_stride;
  const float* packed = nullptr;  ///< every panel as `pack` has left it, one after another. `data` is then not read

  /// Of a packed panel. For a source in bfloat16, each holds two rows of the weights.
  [[gnu::always_inline]] int64_t packed_rows(bool in_pairs) const { return in_pairs ? (depth + 1) / 2 : depth; }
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
/// A matrix product is the case of one pixel and one segment. With a source in float32, so are the weights and the
/// target. With one in bfloat16, `step` is 1, and neither `is_sparse` nor `adds` is set.
struct Product {
  Values source;
  int64_t source_item_stride;
  int64_t step;
  Values target;
  int64_t target_item_stride;
  int64_t items;
  const PixelClass* classes;
  int64_t class_count;
  Weights weights;
  const float* bias;                   ///< may be null
  bool is_sparse = false;              ///< a matrix product with so many zeros in `source` that passing over them pays
  bool adds = false;                   ///< to what `target` holds, in place of the bias; not with `is_sparse`
  const Epilogue* epilogue = nullptr;  ///< not with `is_sparse` either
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

/// The gradient of a Product's weights, transposed, from bfloat16: sums[output][k] = the sum over the items, and over
/// the pixels that have row k in a segment, of gradient[output] * source[k].
struct PairCorrelation {
  static constexpr int64_t most_outputs = 768;  ///< in one call of the routine, so that they fit the cache

  const Bfloat16* source;
  int64_t source_item_stride;
  const Bfloat16* gradient;  ///< laid out like the product's target
  int64_t gradient_item_stride;
  const PixelClass* classes;
  int64_t class_count;
  float* sums;
  int64_t pitch;
  bool adds;  ///< to what `sums` holds. Without it, each row must be in exactly one segment
};

/// Along the rows or the columns: target[i] = the sum over taps of source[(i * stride + tap * dilation - padding) /
/// spread], where that is a whole number inside the source. A spread undoes a stride, for the input's gradient.
struct DepthwiseAxis {
  int64_t source;
  int64_t target;
  int64_t window;
  int64_t stride;
  int64_t dilation;
  int64_t padding;
  int64_t spread;

  /// How many positions so many targets read.
  [[gnu::always_inline]] int64_t reach(int64_t count) const {
    return ((count - 1) * stride) + ((window - 1) * dilation) + 1;
  }
};

/// Its units of work are bands of the target's rows, one image's after another's.
struct Depthwise {
  Values source;
  int64_t channels;
  DepthwiseAxis rows;
  DepthwiseAxis columns;
  int64_t band_rows;

  [[gnu::always_inline]] int64_t bands() const { return (rows.target + band_rows - 1) / band_rows; }
  /// In floats, for the widest vectors.
  int64_t scratch() const {
    const int64_t copy = rows.reach(band_rows) * columns.reach(columns.target);
    return 16 * (copy + (band_rows * columns.target) + (2 * rows.window * columns.window) + 1);
  }
};

/// A batch of images, cut into Winograd's tiles. Those are 4 pixels apart, and are numbered from `first` on.
struct Tiles {
  Values images;
  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t top_padding;
  int64_t left_padding;
  int64_t down;
  int64_t across;
  int64_t first;
};

/// 36 matrices, `plane` values apart, each with a row for every tile or filter.
struct Spectra {
  float* values;
  int64_t plane;
};

/// Winograd's outputs are finished this many channels at a time, a multiple of any panel.
constexpr int64_t spectrum_channels = 64;

enum class FilterTransform : uint8_t { to_spectra, from_spectra };

struct Dropout {
  uint64_t key = 0;
  uint32_t threshold = 0;  ///< a value is dropped if its 32 random bits are below this
  float scale = 1;

  [[gnu::always_inline]] bool is_on() const { return threshold != 0; }
};

/// y = layer_norm(sum) over rows, where sum = dropout(x) + residual, or without a residual, x itself.
struct LayerNorm {
  int64_t width;
  Values x;
  Values residual;
  Dropout dropout;
  const float* weight;
  const float* bias;  ///< may be null
  float eps;
  Values sum;  ///< is x, if there is no residual
  Values y;
  float* statistics;  ///< for each row, its mean and 1 over its deviation
};

struct LayerNormGradient {
  LayerNorm forward;
  Values dy;
  Values dsum_from_outside;  ///< may be null
  Values dsum;
  Values dx;  ///< null where it would be the same as dsum
};

/// dropout(softmax(scores * scale + mask)), for some of one head's queries.
struct Softmax {
  int64_t rows;
  int64_t keys;
  int64_t pitch;  ///< of the scores; a multiple of 16
  float scale;
  bool is_causal;
  int64_t first_query;
  const uint8_t* allowed;  ///< a mask, or null
  const float* bias;       ///< a mask of the other kind, or null
  int64_t mask_pitch;
  float* bias_gradient;  ///< rows of `keys` values, or null
  Dropout dropout;
  int64_t first_index;  ///< of the first score among all of the call's
  /// Where the results go, `pitch` values apart. They may take the place of the scores and of their gradients.
  Values weights;
  Values score_gradients;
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

/// y = max_pool(activation(x * scale + shift + residual)), with each stage optional, but not both residual and pooling.
/// With either of those, the only activation is ReLU. All of its Values, and its gradient's, are of one type.
struct Normalization {
  int64_t channels;
  Values x;
  const float* mean;  ///< subtracted from x first, which keeps a large mean from costing precision
  const float* scale;
  const float* shift;
  Values residual;
  Activation activation;
  Pooling pooling;
  Values y;
  uint8_t* winners;  ///< with pooling, if backward will follow: the place in each window that passes the gradient
  Values winning_x;
};

/// With g the gradient just after the normalization: dx = g * scale + (x - mean) * slope + offset.
struct NormalizationGradient {
  Normalization forward;
  Values dy;
  const float* slope;
  const float* offset;
  Values dx;
  Values dresidual;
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
  int64_t lanes;
  /// Products work on this many columns at a time.
  int64_t panel;
  /// Floats of scratch that the products need. `correlate` needs another (rows + 1) * panel, and `multiply` from
  /// bfloat16 at least (depth + 1) / 2 * panel.
  int64_t scratch;
  /// One panel, in rows as wide as its columns take whole vectors.
  void (*pack)(const Weights& weights, bool in_pairs, int64_t first_column, float* packed);
  void (*multiply)(const Product& product, int64_t first_column, int64_t first_item, int64_t end_item, float* scratch);
  /// For a matrix product whose `step` or `source_item_stride` is 1.
  void (*multiply_sparse)(const Product& product, int64_t first_column, int64_t end_column, int64_t first_item,
                          int64_t end_item, float* scratch);
  /// Writes out[column * rows + row] for one panel's columns, and their gradients' plain sums to `totals`.
  void (*correlate)(const Correlation& correlation, int64_t first_column, int64_t first_item, int64_t end_item,
                    float* out, float* totals, float* scratch);
  void (*correlate_pairs)(const PairCorrelation& correlation, Range items, Range outputs, Range depth, float* scratch);
  /// Adds each column's sum to `sums`.
  void (*sum_columns)(Values x, int64_t rows, int64_t columns, float* sums);
  void (*convert)(Values from, Values to, int64_t count);
  /// Adds, for each channel, the sum of x - pivot and of its square to sums[0 .. channels) and the next `channels`.
  void (*moments)(Values x, int64_t pixels, int64_t channels, const float* pivot, double* sums);
  /// From `first` to `end` counts pixels or, with pooling, images.
  void (*normalize)(const Normalization& normalization, int64_t first, int64_t end);
  /// Adds the sums of g and of g * (x - mean), laid out as for `moments`.
  void (*gradient_sums)(const NormalizationGradient& gradient, int64_t first, int64_t end, double* sums);
  void (*gradient_inputs)(const NormalizationGradient& gradient, int64_t first, int64_t end);
  void (*adam)(const AdamStep& step, float* parameter, const float* gradient, float* average, float* square,
               int64_t count);

  /// `filters` is [taps, channels], and `bias` may be null.
  void (*convolve_depthwise)(const Depthwise& work, const float* filters, const float* bias, Values target,
                             int64_t first, int64_t end, float* scratch);
  /// Adds the filters' gradient to sums[taps, channels], and the bias's to the row after those.
  void (*correlate_depthwise)(const Depthwise& work, Values dy, float* sums, int64_t first, int64_t end,
                              float* scratch);

  /// From `first` to `end` counts the spectra's rows.
  void (*inputs_to_spectra)(const Tiles& tiles, const Spectra& spectra, int64_t first, int64_t end);
  void (*gradients_to_spectra)(const Tiles& tiles, const Spectra& spectra, int64_t first, int64_t end);
  /// The spectra have `count` rows of `spectrum_channels` values, for the images' channels from `first_channel` on.
  void (*spectra_to_outputs)(const Tiles& tiles, const Spectra& spectra, int64_t count, int64_t first_channel,
                             const float* bias, const Epilogue& epilogue);
  /// Each filter has 9 taps of `channels` values.
  void (*transform_filters)(float* filters, int64_t channels, const Spectra& spectra, FilterTransform direction,
                            int64_t first, int64_t end);

  /// The activation of x or, given `dy`, the gradient of x. All three are of one type.
  void (*activate)(const Activation& activation, Values x, Values dy, Values out, int64_t count);
  void (*drop_out)(const Dropout& dropout, Values x, Values y, int64_t first, int64_t end);
  void (*normalize_rows)(const LayerNorm& norm, int64_t first, int64_t end);
  /// Adds the weight's gradient to sums[0 .. width), and the bias's to the next. Needs 2 * width + 32 of scratch.
  void (*layer_norm_gradients)(const LayerNormGradient& gradient, int64_t first, int64_t end, double* sums,
                               float* scratch);
  /// Turns scores into weights. If there are `gradients`, it turns those of the weights into those of the scores.
  /// It overwrites both.
  void (*softmax)(const Softmax& softmax, float* scores, float* gradients);
};

extern const Routines baseline_routines;
extern const Routines avx2_routines;
extern const Routines avx512_routines;
extern const Routines avx512_bf16_routines;

/// The widest that this processor runs, or the one that SLUICE_KERNELS names if that is narrower.
const Routines& routines();

/// Whether this processor has AMX, with which ATen multiplies bfloat16 several times as fast as any vector code. Never
/// where SLUICE_KERNELS asks for these routines.
bool has_matrix_unit();

}  // namespace kernels
