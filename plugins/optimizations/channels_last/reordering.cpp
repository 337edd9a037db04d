#include "reordering.hpp"

#include <set>
#include <sluice/autograd.hpp>
#include <sluice/device.hpp>

#include "kernels/conv2d.hpp"

namespace layout {

using namespace sluice;

namespace {

std::vector<Tensor> tensors_among(const sluice_value* values, int32_t count) {
  std::vector<Tensor> tensors;
  for (const sluice_value& value : std::span(values, count)) {
    if (value.type == SLUICE_VALUE_TENSOR) tensors.push_back(tensor_in(value));
    if (value.type == SLUICE_VALUE_TENSORS)
      std::ranges::move(borrow_all(value.as.tensors, value.count), std::back_inserter(tensors));
  }
  std::erase_if(tensors, [](const Tensor& x) { return !x; });
  return tensors;
}

bool has_other_strides(const Tensor& x) {
  return x.rank() == 4 && x.strides() != kernels::row_major_strides(x.shape());
}

/// ATen's copy begins a new loop for each pixel, which for three channels takes several times as long.
Tensor interleave_colours(const Tensor& x) {
  const Tensor result = kernels::empty_channels_last(x.shape());
  parallel(x.size(0),
           [from = x.data<float>(), to = result.data<float>(), count = x.size(2) * x.size(3)](int64_t image) {
             const float* planes = from + (3 * image * count);
             float* pixel = to + (3 * image * count);
             for (int64_t i = 0; i < count; ++i) {
               *pixel++ = planes[i];
               *pixel++ = planes[count + i];
               *pixel++ = planes[(2 * count) + i];
             }
           });
  return result;
}

/// With one channel both layouts hold the same bytes, and only the strides tell a kernel which one to answer in.
Tensor as_channels_last(const Tensor& x) {
  if (x.size(1) == 3 && x.on_cpu() && x.dtype() == SLUICE_FLOAT32 && x.is_contiguous() && !x.requires_grad())
    return interleave_colours(x);
  const Shape strides = kernels::channels_last_strides(x.shape());
  const Tensor dense = kernels::channels_last(x);
  return dense.strides() == strides ? dense : call<"aten::as_strided">(dense, x.shape(), strides);
}

/// Moves `x` into other memory. Its handle, its values and its history stay.
void move_into(const Tensor& memory, const Tensor& x) {
  const GradMode without_gradients(false);
  copy(memory, x);
  call_all<"aten::set_data">(x, memory);
}

}  // namespace

Reordering::Reordering(std::span<const Tensor> filters) : filters_(filters) {
  for (const Tensor& filter : filters) reordered_.insert(filter.get());
}

Reordering::~Reordering() {
  // The optimizer's state is laid out like the filters.
  for (const Tensor& filter : restored_filters_)
    guard([&] {
      move_into(Tensor::empty_strided(filter.shape(), kernels::channels_last_strides(filter.shape()), filter.dtype(),
                                      filter.device()),
                filter);
    });
}

bool Reordering::is_filter(const Tensor& x) const { return std::ranges::count(filters_, x.get(), &Tensor::get) > 0; }

bool Reordering::is_usually_row_major(const Tensor& x) const {
  if (is_reordered(x)) return true;
  return x.is_contiguous() && (x.rank() < 4 || (x.rank() == 4 && !kernels::asks_for_channels_last(x)));
}

void Reordering::restore(const Tensor& x) {
  if (reordered_.erase(x.get()) == 0 || !has_other_strides(x)) return;
  move_into(Tensor::empty(x.shape(), x.dtype(), x.device()), x);
  if (is_filter(x)) restored_filters_.push_back(x);
}

void Reordering::restore_filters() {
  for (const Tensor& filter : filters_) restore(filter);
}

void Reordering::note_results(const KernelCall& call, bool usually_row_major) {
  for (const Tensor& result : tensors_among(call.results, call.op.result_count)) {
    if (usually_row_major && has_other_strides(result)) {
      reordered_.insert(result.get());
    } else {
      reordered_.erase(result.get());
    }
  }
}

void Reordering::convolve(const KernelCall& call) {
  const auto is_models_choice = [&](const Tensor& x) { return !is_reordered(x) && kernels::asks_for_channels_last(x); };
  const bool usually_row_major = !is_models_choice(call.tensor(0)) && !is_models_choice(call.tensor(1));
  if (call.op.name == kernels::conv2d::with_epilogue) {
    // Only ATen knows the layout of a sum whose terms differ in theirs.
    const Tensor residual = call.tensor(kernels::conv2d::residual);
    if (residual && is_usually_row_major(residual) != usually_row_major) return;
  }
  const Tensor images = as_channels_last(call.tensor(0));
  std::vector arguments(call.arguments, call.arguments + call.op.argument_count);
  arguments[0] = to_value(images);
  call.fall_back(arguments.data());
  note_results(call, usually_row_major);
}

void Reordering::carry(const KernelCall& call) {
  if (call.op.written != 0) {  // its result is its first argument, in whatever layout that has
    call.fall_back();
    return;
  }
  const std::vector<Tensor> given = tensors_among(call.arguments, call.op.argument_count);
  // Where the model has an order of its own, only ATen knows the result's. A filter's layout is left out of it because
  // that differs between the first pass and later ones, and a resumed run must round alike.
  const bool can_carry =
      std::ranges::all_of(given, [&](const Tensor& x) { return is_usually_row_major(x) && !is_filter(x); });
  if (!can_carry) {
    call_in_usual_layout(call);
    return;
  }
  call.fall_back();
  note_results(call, std::ranges::any_of(given, [&](const Tensor& x) { return is_reordered(x); }));
}

void Reordering::call_in_usual_layout(const KernelCall& call) {
  for (const Tensor& x : tensors_among(call.arguments, call.op.argument_count)) restore(x);
  call.fall_back();
  note_results(call, false);
}

bool works_in_any_layout(std::string_view name) {
  // clang-format off
  static const std::set<std::string_view> names{
      "sym_size", "sym_numel",
      "batch_norm", "group_norm",
      "max_pool2d", "avg_pool2d", "adaptive_avg_pool2d", "adaptive_max_pool2d",
      "upsample_nearest2d", "upsample_bilinear2d", "upsample_bicubic2d", "pad", "cat",
      "relu", "relu6", "leaky_relu", "elu", "selu", "gelu", "silu", "mish", "softplus", "sigmoid", "tanh",
      "hardtanh", "hardswish", "hardsigmoid", "clamp", "clamp_min", "clamp_max",
      "add", "sub", "rsub", "mul", "div", "neg", "abs", "pow", "square", "sqrt", "rsqrt", "exp", "log",
      "maximum", "minimum", "mean", "amax"};
  // clang-format on
  constexpr std::string_view prefix = "aten::";
  if (name == "fused::batch_norm") return true;
  if (!name.starts_with(prefix)) return false;
  // Every overload counts, and so does the form that writes in place.
  std::string_view base = name.substr(0, name.find('.')).substr(prefix.size());
  if (base.ends_with('_')) {
    base.remove_suffix(1);
  } else if (name.ends_with("out")) {
    return false;  // it may lay its `out` tensor out anew
  }
  return names.contains(base);
}

}  // namespace layout
