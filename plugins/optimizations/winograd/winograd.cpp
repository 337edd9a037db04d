#include <numeric>
#include <sluice/listener.hpp>

#include "kernels/calls.hpp"
#include "kernels/conv2d.hpp"
#include "kernels/kept.hpp"
#include "kernels/matrix.hpp"
#include "kernels/product.hpp"
#include "kernels/saved.hpp"

namespace {

using namespace sluice;
using kernels::FilterTransform;
using kernels::Matrix;
using kernels::spectrum_channels;
using kernels::conv2d::pair_of;

constexpr int64_t planes = 36;
constexpr int64_t taps = 9;

int64_t tiles_along(int64_t extent) { return (extent + 3) / 4; }
int64_t rounded_up(int64_t count, int64_t step) { return (count + step - 1) / step * step; }
/// Room for so many floats in an odd number of cache lines, which keeps the planes from falling into the same sets.
int64_t odd_lines(int64_t floats) { return (((floats + 15) / 16) | 1) * 16; }

/// Where the filters' spectra lie: for each panel of columns, 36 packed matrices.
struct PackedSpectra {
  int64_t depth;
  int64_t width;
  int64_t panel = kernels::routines().panel;

  int64_t panels() const { return (width + panel - 1) / panel; }
  int64_t plane() const { return odd_lines(depth * panel); }
  int64_t size() const { return panels() * planes * plane(); }
  int64_t offset(int64_t column, int64_t number) const { return ((column / panel * planes) + number) * plane(); }
};

/// The spectra of a few tiles, in this thread's scratch memory.
class Chunk {
 public:
  Chunk(const kernels::Tiles& tiles, int64_t count, const PackedSpectra& layout) : layout_(layout) {
    inputs.plane = odd_lines(count * layout.depth);
    outputs.plane = odd_lines(count * spectrum_channels);
    inputs.values = kernels::scratch(planes * (inputs.plane + outputs.plane));
    outputs.values = inputs.values + (planes * inputs.plane);
    for (int64_t tile = 0; tile < count; ++tile) {
      const int64_t number = tiles.first + tile;
      const bool is_low = (number / tiles.across % tiles.down * 4) + 4 > tiles.height;
      const bool is_narrow = (number % tiles.across * 4) + 4 > tiles.width;
      for (const bool last_row : {false, true}) {
        for (const bool last_column : {false, true}) {
          if (!(last_row && is_low) && !(last_column && is_narrow))
            needed_[last_row][last_column].push_back({tile * layout.depth, tile * spectrum_channels});
        }
      }
    }
  }

  /// Fills `outputs` for the channels from `first` on.
  void multiply(const float* filters, int64_t first) const {
    const kernels::Segment whole{0, 0, layout_.depth};
    for (int64_t plane = 0; plane < planes; ++plane) {
      const std::vector<kernels::Pixel>& tiles = needed_[plane / 6 == 5][plane % 6 == 5];
      const kernels::PixelClass rows{tiles.data(), std::ssize(tiles), &whole, 1};
      for (int64_t column = first; column < std::min(first + spectrum_channels, layout_.width);
           column += layout_.panel) {
        const kernels::Product product{.source = inputs.values + (plane * inputs.plane),
                                       .step = 1,
                                       .target = outputs.values + (plane * outputs.plane) + (column - first),
                                       .items = 1,
                                       .classes = &rows,
                                       .class_count = 1,
                                       .weights = {.depth = layout_.depth,
                                                   .width = std::min(layout_.panel, layout_.width - column),
                                                   .packed = filters + layout_.offset(column, plane)}};
        kernels::routines().multiply(product, 0, 0, 1, nullptr);
      }
    }
  }

  kernels::Spectra inputs{};
  kernels::Spectra outputs{};

 private:
  PackedSpectra layout_;
  /// The tiles that need a plane. The last row of a spectrum reaches only the last row of the outputs, which a tile at
  /// the image's edge may not have, and so for the columns.
  std::array<std::array<std::vector<kernels::Pixel>, 2>, 2> needed_;
};

/// Memory for kernels::Spectra.
class Planes {
 public:
  Planes(int64_t rows, int64_t columns)
      : columns_(columns), memory_(Tensor::empty({planes, odd_lines(rows * columns)})) {}

  const kernels::Spectra& spectra() const { return spectra_; }
  float* plane(int64_t number) const { return spectra_.values + (number * spectra_.plane); }
  Matrix matrix(int64_t number, int64_t rows) const { return {plane(number), rows, columns_}; }

 private:
  int64_t columns_;
  Tensor memory_;
  kernels::Spectra spectra_{memory_.data<float>(), memory_.size(1)};
};

/// One call, from forward to backward. All images and filters are channels-last.
struct Convolution {
  kernels::Saved x;
  kernels::Saved weight;
  std::array<int64_t, 2> padding;
  kernels::KeptWeight* kept;
  int threads;

  /// `images`, cut as for a result like `result`.
  static kernels::Tiles tiles_of(const Tensor& images, const Tensor& result, std::array<int64_t, 2> margins = {}) {
    return {kernels::values_of(images),
            images.size(2),
            images.size(3),
            images.size(1),
            margins[0],
            margins[1],
            tiles_along(result.size(2)),
            tiles_along(result.size(3))};
  }

  /// How many of `total` tiles to take at once: few enough for the cache, but enough to be worth reading the filters
  /// for.
  int64_t tiles_at_once(int64_t total) const {
    const int64_t most = std::max<int64_t>(16384 / (weight->size(0) + weight->size(1)), 128);
    const int64_t rounds = (total + most - 1) / most;
    return (total + rounds - 1) / rounds;
  }

  void share(int64_t total, const auto& work) const {
    kernels::share(total, {9 * threads, threads},
                   [&](int64_t first, int64_t end, int64_t /*part*/) { work(first, end); });
  }

  void in_planes(const auto& multiply) const {
    share(planes, [&](int64_t first, int64_t end) {
      for (int64_t plane = first; plane < end; ++plane) multiply(plane, kernels::scratch(kernels::routines().scratch));
    });
  }

  /// Backwards, the filters are turned round. They are packed first, which moves a quarter as many values.
  void transform_filters(const PackedSpectra& layout, float* spectra, bool towards_input) const {
    const kernels::Routines& run = kernels::routines();
    const int64_t channels = weight->size(1);
    std::array<int64_t, taps> offsets{};
    for (int64_t tap = 0; tap < taps; ++tap) offsets.at(tap) = (towards_input ? taps - 1 - tap : tap) * channels;
    const kernels::Weights filters{.data = weight->data<float>(),
                                   .block_offsets = offsets.data(),
                                   .block = layout.depth,
                                   .depth = taps * layout.depth,
                                   .width = layout.width,
                                   .row_stride = towards_input ? taps * channels : 1,
                                   .column_stride = towards_input ? 1 : taps * channels};
    kernels::run_tasks(layout.panels(), threads, [&](int64_t panel) {
      const int64_t column = panel * run.panel;
      const int64_t pitch = rounded_up(std::min(run.panel, layout.width - column), run.lanes);
      float* packed = kernels::scratch(filters.depth * run.panel);
      run.pack(filters, false, column, packed);
      run.transform_filters(packed, layout.depth * pitch, {spectra + layout.offset(column, 0), layout.plane()},
                            FilterTransform::to_spectra, 0, 1);
    });
  }

  /// Forwards from x, or backwards from the output's gradient. Each task takes a few tiles all the way, so that their
  /// spectra stay in its core's cache.
  void convolve(const Tensor& source, const Tensor& target, bool towards_input, const float* bias = nullptr,
                const kernels::Epilogue& epilogue = {}) const {
    const kernels::Routines& run = kernels::routines();
    const PackedSpectra layout{source.size(1), target.size(1)};
    const auto fill = [&](float* spectra) { transform_filters(layout, spectra, towards_input); };
    const float* filters = kept != nullptr ? kept->find({towards_input}, layout.size(), fill) : nullptr;
    const Tensor fresh = filters == nullptr ? Tensor::empty({layout.size()}) : Tensor();
    if (fresh) {
      fill(fresh.data<float>());
      filters = fresh.data<float>();
    }
    const kernels::Tiles all_inputs =
        tiles_of(source, target, towards_input ? std::array{2 - padding[0], 2 - padding[1]} : padding);
    const kernels::Tiles all_outputs = tiles_of(target, target);
    const int64_t total = target.size(0) * all_outputs.down * all_outputs.across;
    // Each task reads all filters, so the more there are, the more tiles it takes.
    const int64_t most = std::clamp<int64_t>(std::min(layout.depth, layout.width) / 2, 36, 96);
    const int64_t chunks = (total + most - 1) / most;
    const int64_t groups = (layout.width + spectrum_channels - 1) / spectrum_channels;
    const int64_t splits = chunks >= 4 * threads ? 1 : std::min(groups, threads / std::gcd<int64_t>(chunks, threads));
    const auto first_of = [&](int64_t chunk) {
      constexpr int64_t rows = 6;  // of a product's tile
      return std::min(total, rounded_up(kernels::boundary(total, chunk, chunks), rows));
    };
    kernels::run_tasks(chunks * splits, threads, [&](int64_t task) {
      kernels::Tiles from = all_inputs;
      kernels::Tiles to = all_outputs;
      from.first = to.first = first_of(task / splits);
      const int64_t count = first_of((task / splits) + 1) - to.first;
      const Chunk chunk(to, count, layout);
      run.inputs_to_spectra(from, chunk.inputs, 0, count);
      for (int64_t group = kernels::boundary(groups, task % splits, splits);
           group < kernels::boundary(groups, (task % splits) + 1, splits); ++group) {
        chunk.multiply(filters, group * spectrum_channels);
        run.spectra_to_outputs(to, chunk.outputs, count, group * spectrum_channels, bias, epilogue);
      }
    });
  }

  Tensor weight_gradient(const Tensor& dy) const {
    const kernels::Routines& run = kernels::routines();
    kernels::Tiles of_x = tiles_of(*x, dy, padding);
    kernels::Tiles of_dy = tiles_of(dy, dy);
    const int64_t total = dy.size(0) * of_dy.down * of_dy.across;
    const int64_t most = tiles_at_once(total);
    const Planes inputs(most, of_x.channels);
    const Planes gradients(most, of_dy.channels);
    const Planes sums(of_dy.channels, of_x.channels);
    for (; of_dy.first < total; of_x.first = of_dy.first += most) {
      const int64_t count = std::min(most, total - of_dy.first);
      share(count, [&](int64_t first, int64_t end) {
        run.inputs_to_spectra(of_x, inputs.spectra(), first, end);
        run.gradients_to_spectra(of_dy, gradients.spectra(), first, end);
      });
      in_planes([&](int64_t plane, float* packed) {
        kernels::multiply_here(gradients.matrix(plane, count).transposed(), inputs.matrix(plane, count),
                               sums.plane(plane), of_x.channels, packed, of_dy.first > 0);
      });
    }
    const Tensor gradient = Tensor::empty_strided(weight->shape(), weight->strides());
    share(gradient.size(0), [&, values = gradient.data<float>()](int64_t first, int64_t end) {
      run.transform_filters(values, of_x.channels, sums.spectra(), FilterTransform::from_spectra, first, end);
    });
    return gradient;
  }

  std::array<Tensor, 3> operator()(const Tensor& incoming, const uint8_t* wanted) const {
    if (wanted[0]) weight.check("the weight of a convolution");
    if (wanted[1]) x.check("the input of a convolution");
    const Tensor dy = kernels::channels_last(incoming);
    std::array<Tensor, 3> gradients;
    if (wanted[2]) gradients[2] = kernels::column_sums(dy, dy.size(1), threads);
    if (wanted[1]) gradients[1] = weight_gradient(dy);
    if (wanted[0]) convolve(dy, gradients[0] = kernels::empty_channels_last(x->shape(), x->dtype()), true);
    return gradients;
  }
};

class Winograd : public Kernels {
 public:
  explicit Winograd(const Context& context)
      : threads_(context.run().compute_threads),
        calls_(context),
        matrix_unit_(context),
        other_kind_(Counter::of_passed_on(context, "not a dense 3x3 convolution of stride 1")),
        too_small_(Counter::of_passed_on(context, "too few channels or pixels to pay for the transforms")) {
    if (kernels::needs_wide_vectors(context)) return;
    const auto is_3x3 = [](const sluice_parameter* parameter) {
      return is_3x3_filter(Tensor::borrow(parameter->tensor));
    };
    if (inactive_if(context, std::ranges::none_of(parameters(context.run()), is_3x3), "no 3x3 convolutions")) return;
    kept_.install(context);
    const auto choice = [this](std::string_view name) -> Kernel {
      if (!kernels::conv2d::is_convolution(name)) return {};
      return [this](const KernelCall& call) { conv2d(call); };
    };
    substitute(context, choice, SLUICE_ORDER_KERNEL + 1);  // outside the kernel that takes any convolution
  }

 private:
  using enum kernels::conv2d::Argument;

  static bool is_3x3_filter(const Tensor& w) { return w && w.rank() == 4 && w.size(2) == 3 && w.size(3) == 3; }

  static Shape shape_of_result(const KernelCall& call) {
    const Tensor x = call.tensor(input);
    const auto [above, left] = pair_of(call.arguments[padding]);
    return {x.size(0), call.tensor(weight).size(0), x.size(2) + (2 * above) - 2, x.size(3) + (2 * left) - 2};
  }

  /// In multiplications of float32, which the spectra always are. Transforming a value takes about as long as 20 of
  /// them, and a filter's spectrum costs 64 if it is made anew for each step. The direct way has 9 for each output and
  /// input channel, less the padding, and in bfloat16 they take half the time.
  static bool pays(const Shape& result, const Tensor& x, const Tensor& w) {
    const int64_t inputs = x.size(1);
    const int64_t tiles = result[0] * tiles_along(result[2]) * tiles_along(result[3]);
    const int64_t filters = inputs * result[1];
    const bool is_learning = w.requires_grad() && autograd().grad_enabled() != 0;
    const int64_t cost = (tiles * filters) + (20 * tiles * (inputs + result[1])) + ((is_learning ? 64 : 8) * filters);
    return planes * cost < (x.dtype() == SLUICE_BFLOAT16 ? 4 : 8) * element_count(result) * inputs;
  }

  kernels::Obstacle obstacle_to(const KernelCall& call) const {
    const Tensor x = call.tensor(input);
    const Tensor w = call.tensor(weight);
    const Tensor b = call.tensor(bias);
    const std::array<int64_t, 2> one{1, 1};
    const auto [least, most] = std::ranges::minmax(pair_of(call.arguments[padding]));
    if (!x || x.rank() != 4 || !is_3x3_filter(w) || call.arguments[groups].as.integer != 1 || least < 0 || most > 2 ||
        pair_of(call.arguments[stride]) != one || pair_of(call.arguments[dilation]) != one) {
      return &other_kind_;
    }
    if (const kernels::Obstacle found = calls_.obstacle_in_activations(x)) return found;
    if (const kernels::Obstacle found = calls_.obstacle_in(w, b)) return found;
    if (const kernels::Obstacle found = matrix_unit_.obstacle_in(x)) return found;
    const Shape result = shape_of_result(call);
    if (x.size(1) != w.size(1) || (b && b.shape() != Shape{w.size(0)}) || std::ranges::min(result) < 1)
      return &calls_.invalid;
    if (!kernels::conv2d::residual_fits(call, result)) return &calls_.invalid;
    return pays(result, x, w) ? nullptr : &too_small_;
  }

  void conv2d(const KernelCall& call) {
    if (!calls_.takes(call, obstacle_to(call))) return;
    const std::array operands = kernels::conv2d::operands_of(call);
    const auto& [x, w, b] = operands;
    const Convolution work{kernels::Saved(x), kernels::Saved(w), pair_of(call.arguments[padding]),
                           kept_.of(call.tensor(weight)), threads_};
    const kernels::ImageResult y = kernels::conv2d::empty_result(call, shape_of_result(call));
    work.convolve(x, y.computed(), false, b ? b.data<float>() : nullptr,
                  kernels::conv2d::epilogue_of(call).value_or(kernels::Epilogue()));
    attach_backward(operands, y.computed(), work);
    call.results[0] = result_of(y.answer());
  }

  int threads_;
  kernels::Calls calls_;
  kernels::MatrixUnit matrix_unit_;
  Counter other_kind_;
  Counter too_small_;
  kernels::KeptWeights kept_;
};

}  // namespace

SLUICE_PLUGIN(Winograd, .name = "winograd", .help = "3x3 convolutions on the CPU with a quarter of the multiplications",
              .accuracy = SLUICE_WITHIN_ROUNDING)
