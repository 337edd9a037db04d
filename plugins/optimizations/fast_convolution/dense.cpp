#include "dense.hpp"

#include <numeric>

#include "kernels/matrix.hpp"
#include "kernels/product.hpp"
#include "kernels/saved.hpp"

namespace convolution {

using namespace sluice;

namespace {

kernels::Matrix pixels_of(const Tensor& images) { return kernels::rows_of(images, images.size(1)); }

/// One call's operands. Both tensors are channels-last.
struct DenseCall {
  std::shared_ptr<const Geometry> geometry;
  kernels::Saved x;
  kernels::Saved weight;
  kernels::KeptWeight* kept;
  int threads;

  bool is_pointwise() const { return geometry->layer.rows.is_pointwise() && geometry->layer.columns.is_pointwise(); }

  /// Forwards from x, or backwards from the output's gradient.
  void multiply(const Tensor& source, const Tensor& target, bool towards_input, const float* bias = nullptr,
                const kernels::Epilogue* epilogue = nullptr) const {
    const auto run = [&](kernels::Product product) {
      product.bias = bias;
      product.epilogue = epilogue;
      kernels::use_kept(product, kept, towards_input, threads);
      kernels::multiply({&product, 1}, threads);
    };
    const Layer& layer = geometry->layer;
    const int64_t taps = layer.rows.window * layer.columns.window;
    if (is_pointwise()) {
      const kernels::Matrix filters{weight->data<float>(), layer.outputs, layer.inputs};
      const kernels::MatrixProduct plain(pixels_of(source), towards_input ? filters : filters.transposed(),
                                         kernels::values_of(target), target.size(1));
      run(plain.product);
      return;
    }
    std::vector<int64_t> tap_offsets(taps);
    for (int64_t tap = 0; tap < taps; ++tap) tap_offsets[tap] = tap * layer.inputs;
    const int64_t depth = taps * layer.inputs;
    const auto* data = weight->data<float>();
    const kernels::Weights weights =
        towards_input
            ? kernels::Weights{data, tap_offsets.data(), layer.outputs, taps * layer.outputs, layer.inputs, depth, 1}
            : kernels::Weights{data, tap_offsets.data(), depth, depth, layer.outputs, 1, depth};
    const std::vector<kernels::PixelClass>& classes = towards_input ? geometry->backward : geometry->forward;
    const int64_t images = x->size(0);
    run({kernels::values_of(source), source.numel() / images, 1, kernels::values_of(target), target.numel() / images,
         images, classes.data(), std::ssize(classes), weights});
  }

  Tensor padded_input() const {
    const Layer& layer = geometry->layer;
    if (!geometry->wants_padded_input || layer.rows.padding + layer.columns.padding == 0) return *x;
    const int64_t height = layer.rows.prepadded().input;
    const int64_t line = layer.columns.prepadded().input * layer.inputs;
    const int64_t own_line = layer.columns.input * layer.inputs;
    const int64_t images = x->size(0);
    const Tensor padded = Tensor::empty({images, height, line});
    parallel(threads, [&, from = x->data<float>(), to = padded.data<float>()](int64_t part) {
      for (int64_t image = kernels::boundary(images, part, threads);
           image < kernels::boundary(images, part + 1, threads); ++image) {
        std::fill_n(to + (image * height * line), height * line, 0.0F);
        for (int64_t y = 0; y < layer.rows.input; ++y) {
          std::copy_n(
              from + (((image * layer.rows.input) + y) * own_line), own_line,
              to + (((image * height) + y + layer.rows.padding) * line) + (layer.columns.padding * layer.inputs));
        }
      }
    });
    return padded;
  }

  /// Of the weight and of the bias, from float32.
  std::array<Tensor, 2> parameter_gradients(const Tensor& dy) const {
    const kernels::Routines& run = kernels::routines();
    const Layer& layer = geometry->layer;
    const Tensor input = padded_input();
    const int64_t images = x->size(0);
    const kernels::Correlation work{input.data<float>(),
                                    input.numel() / images,
                                    dy.data<float>(),
                                    layer.rows.output() * layer.columns.output(),
                                    layer.outputs,
                                    geometry->taps.data(),
                                    std::ssize(geometry->taps),
                                    weight->numel() / layer.outputs};
    // The images are split too, and the parts are added in a fixed order: where the panels do not share out evenly, and
    // where one panel's pass over them would push them out of the cache before the next.
    const int64_t panels = (layer.outputs + run.panel - 1) / run.panel;
    const int64_t to_share = panels >= 4 * threads ? 1 : threads / std::gcd<int64_t>(panels, threads);
    const int64_t to_fit = (x->numel() + dy.numel()) / std::max<int64_t>(131072, 8 * weight->numel());
    const int64_t splits = std::min(images, std::max(to_share, to_fit / threads * threads));
    std::vector<std::array<Tensor, 2>> parts(splits);
    for (auto& part : parts)
      part = {Tensor::empty_strided(weight->shape(), weight->strides()), Tensor::empty({layer.outputs})};
    kernels::run_tasks(splits * panels, threads, [&](int64_t task) {
      const int64_t split = task / panels;
      run.correlate(work, task % panels * run.panel, kernels::boundary(images, split, splits),
                    kernels::boundary(images, split + 1, splits), parts[split][0].data<float>(),
                    parts[split][1].data<float>(), kernels::scratch(run.scratch + (work.rows * run.panel)));
    });
    for (int64_t split = 1; split < splits; ++split) {
      for (size_t i = 0; i < 2; ++i)
        kernels::add_values(parts[split][i].data<float>(), parts[0][i].data<float>(), parts[0][i].numel());
    }
    return parts[0];
  }

  /// The weight's alone, as a plain product, which is faster once the filters are many enough to share out.
  void multiply_transposed(const Tensor& dy, float* gradient) const {
    const kernels::MatrixProduct plain(pixels_of(dy).transposed(), pixels_of(*x), gradient, x->size(1));
    kernels::multiply({&plain.product, 1}, threads);
  }

  /// The weight's alone, from bfloat16.
  void correlate_pairs(const Tensor& dy, float* gradient) const {
    const Layer& layer = geometry->layer;
    const kernels::Matrix rows = pixels_of(dy);
    const kernels::MatrixCorrelation work(rows, pixels_of(*x), gradient);
    if (is_pointwise()) {
      kernels::correlate(work.correlation, rows.rows, layer.outputs, threads);
      return;
    }
    // Tap by tap, each sum is written once, but `dy` is packed for each. That takes many channels to pay for.
    const bool goes_by_tap = layer.inputs >= 128;
    const std::vector<kernels::PixelClass>& classes = goes_by_tap ? geometry->by_tap : geometry->forward;
    const int64_t images = x->size(0);
    kernels::correlate({.source = work.correlation.source,
                        .source_item_stride = x->numel() / images,
                        .gradient = work.correlation.gradient,
                        .gradient_item_stride = dy.numel() / images,
                        .classes = classes.data(),
                        .class_count = std::ssize(classes),
                        .sums = gradient,
                        .pitch = weight->numel() / layer.outputs,
                        .adds = !goes_by_tap},
                       images, layer.outputs, threads);
  }

  std::array<Tensor, 3> operator()(const Tensor& incoming, const uint8_t* wanted) const {
    if (wanted[0]) weight.check("the weight of a convolution");
    if (wanted[1]) x.check("the input of a convolution");
    const Tensor dy = kernels::channels_last(incoming);
    std::array<Tensor, 3> gradients;
    if (wanted[0]) multiply(dy, gradients[0] = kernels::empty_channels_last(x->shape(), x->dtype()), true);
    if (!wanted[1] && !wanted[2]) return gradients;
    const bool is_bfloat16 = dy.dtype() == SLUICE_BFLOAT16;
    if (!is_bfloat16 && (!is_pointwise() || std::min(x->size(1), dy.size(1)) < 128)) {
      auto [of_weight, of_bias] = parameter_gradients(dy);
      return {std::move(gradients[0]), std::move(of_weight), wanted[2] ? std::move(of_bias) : Tensor()};
    }
    if (wanted[2]) gradients[2] = kernels::column_sums(dy, dy.size(1), threads);
    if (!wanted[1]) return gradients;
    auto* of_weight = (gradients[1] = Tensor::empty_strided(weight->shape(), weight->strides())).data<float>();
    is_bfloat16 ? correlate_pairs(dy, of_weight) : multiply_transposed(dy, of_weight);
    return gradients;
  }
};

}  // namespace

void convolve_dense(std::shared_ptr<const Geometry> geometry, const std::array<Tensor, 3>& operands, const Tensor& y,
                    const kernels::Epilogue* epilogue, kernels::KeptWeight* kept, int threads) {
  const auto& [x, weight, bias] = operands;
  const DenseCall work{std::move(geometry), kernels::Saved(x), kernels::Saved(weight), kept, threads};
  work.multiply(x, y, false, bias ? bias.data<float>() : nullptr, epilogue);
  attach_backward(operands, y, work);
}

}  // namespace convolution
