#include <map>
#include <mutex>
#include <sluice/listener.hpp>

#include "dense.hpp"
#include "depthwise.hpp"
#include "geometry.hpp"
#include "kernels/calls.hpp"
#include "kernels/conv2d.hpp"
#include "kernels/product.hpp"

namespace {

using namespace sluice;
using convolution::Geometry;
using convolution::Layer;

class FastConvolution : public Kernels {
 public:
  explicit FastConvolution(const Context& context)
      : threads_(context.run().compute_threads),
        calls_(context),
        matrix_unit_(context),
        not_images_(Counter::of_passed_on(context, "input that is not a batch of images")),
        grouped_(Counter::of_passed_on(context, "grouped convolution that is not depthwise")),
        too_large_(Counter::of_passed_on(context, "a batch of 134 million values or more")),
        widely_padded_(Counter::of_passed_on(context, "padding wider than the filter")) {
    if (kernels::needs_wide_vectors(context)) return;
    const auto is_filter = [](const sluice_parameter* parameter) {
      return Tensor::borrow(parameter->tensor).rank() == 4;
    };
    if (inactive_if(context, std::ranges::none_of(parameters(context.run()), is_filter), "no convolutions")) return;
    kept_.install(context);
    substitute(context, [this](std::string_view name) -> Kernel {
      if (!kernels::conv2d::is_convolution(name)) return {};
      return [this](const KernelCall& call) { conv2d(call); };
    });
  }

 private:
  using enum kernels::conv2d::Argument;

  /// Both tensors have four dimensions.
  static Layer describe(const KernelCall& call) {
    const Tensor x = call.tensor(input);
    const Tensor w = call.tensor(weight);
    const auto axis = [&](int i) {
      const auto setting = [&](int which) { return kernels::conv2d::pair_of(call.arguments[which])[i]; };
      return convolution::Axis{x.size(2 + i), w.size(2 + i), setting(stride), setting(padding), setting(dilation)};
    };
    return {axis(0), axis(1), w.size(1), w.size(0)};
  }

  static Shape shape_of_result(const KernelCall& call) {
    const Layer layer = describe(call);
    return {call.tensor(input).size(0), layer.outputs, layer.rows.output(), layer.columns.output()};
  }

  kernels::Obstacle obstacle_to(const KernelCall& call) const {
    const Tensor x = call.tensor(input);
    const Tensor w = call.tensor(weight);
    const Tensor b = call.tensor(bias);
    if (!x || !w || x.rank() != 4 || w.rank() != 4) return &not_images_;
    if (const kernels::Obstacle found = calls_.obstacle_in_activations(x)) return found;
    if (const kernels::Obstacle found = calls_.obstacle_in(w, b)) return found;
    const int64_t group_count = call.arguments[groups].as.integer;
    if (group_count != 1 && (group_count != w.size(0) || w.size(1) != 1)) return &grouped_;
    if (x.numel() > INT32_MAX / 16) return &too_large_;  // for 32-bit offsets
    if (x.size(1) != w.size(1) * group_count || (b && b.shape() != Shape{w.size(0)})) return &calls_.invalid;
    const Layer layer = describe(call);
    for (const convolution::Axis& axis : {layer.rows, layer.columns}) {
      if (axis.stride <= 0 || axis.dilation <= 0 || axis.padding < 0 || axis.span() <= 0) return &calls_.invalid;
      if (axis.padding > axis.window * axis.dilation) return &widely_padded_;
    }
    return group_count == 1 ? matrix_unit_.obstacle_in(x) : nullptr;
  }

  std::shared_ptr<const Geometry> geometry_of(const Layer& layer) {
    constexpr size_t max_shapes = 1024;
    const std::scoped_lock lock(mutex_);
    if (geometries_.size() == max_shapes) geometries_.clear();
    std::shared_ptr<const Geometry>& known = geometries_[layer];
    if (!known) known = std::make_shared<Geometry>(layer);
    return known;
  }

  void conv2d(const KernelCall& call) {
    const kernels::Obstacle obstacle = obstacle_to(call);
    if (kernels::conv2d::has_epilogue(call) &&
        (obstacle != nullptr || !kernels::conv2d::residual_fits(call, shape_of_result(call)))) {
      call.fall_back();  // it comes again by itself, and is counted then
      return;
    }
    if (!calls_.takes(call, obstacle)) return;
    const Layer layer = describe(call);
    const std::array operands = kernels::conv2d::operands_of(call);
    const kernels::ImageResult y = kernels::conv2d::empty_result(call, shape_of_result(call));
    if (call.arguments[groups].as.integer == 1) {
      const std::optional<kernels::Epilogue> epilogue = kernels::conv2d::epilogue_of(call);
      convolution::convolve_dense(geometry_of(layer), operands, y.computed(), epilogue ? &*epilogue : nullptr,
                                  kept_.of(call.tensor(weight)), threads_);
    } else {
      convolution::convolve_depthwise(layer, operands, y.computed(), threads_);
    }
    call.results[0] = result_of(y.answer());
  }

  int threads_;
  kernels::Calls calls_;
  kernels::MatrixUnit matrix_unit_;
  Counter not_images_;
  Counter grouped_;
  Counter too_large_;
  Counter widely_padded_;
  kernels::KeptWeights kept_;
  std::mutex mutex_;
  std::map<Layer, std::shared_ptr<const Geometry>> geometries_;
};

}  // namespace

SLUICE_PLUGIN(FastConvolution, .name = "fast_convolution",
              .help = "Convolutions on the CPU that skip padding and never reorder images",
              .accuracy = SLUICE_WITHIN_ROUNDING)
