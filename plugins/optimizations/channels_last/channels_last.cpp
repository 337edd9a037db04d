#include <set>
#include <sluice/functions.hpp>
#include <sluice/listener.hpp>

#include "kernels/product.hpp"

namespace {

using namespace sluice;

/// With one channel both layouts hold the same bytes, and only the strides tell a kernel which one to answer in.
Tensor as_channels_last(const Tensor& x) {
  const Shape strides = kernels::channels_last_strides(x.shape());
  const Tensor dense = kernels::channels_last(x);
  return dense.strides() == strides ? dense : call<"aten::as_strided">(dense, x.shape(), strides);
}

void with_first_argument(const KernelCall& call, const Tensor& first) {
  std::vector arguments(call.arguments, call.arguments + call.op.argument_count);
  arguments[0] = to_value(first);
  call.fall_back(arguments.data());
}

bool is_reordered(const Tensor& x) { return x && x.rank() > 1 && !x.is_contiguous() && x.strides()[1] == 1; }

void convolve(const KernelCall& call) {
  const Tensor x = call.tensor(0);
  x&& x.rank() == 4 ? with_first_argument(call, as_channels_last(x)) : call.fall_back();
}

/// A view that row-major memory allows may be impossible now.
void view(const KernelCall& call) {
  const Tensor x = call.tensor(0);
  x && !x.is_contiguous() ? void(call.results[0] = result_of(sluice::call<"aten::reshape">(x, call.arguments[1])))
                          : call.fall_back();
}

/// These go by the order in memory, so they must see the usual one to give the usual result.
void in_row_major_order(const KernelCall& call) {
  const Tensor x = call.tensor(0);
  if (!is_reordered(x)) {
    call.fall_back();
    return;
  }
  with_first_argument(call, contiguous(x));
  if (call.op.written != 0)
    call.results[0] = result_of(sluice::call<"aten::copy_">(x, Tensor::take(call.results[0].as.tensor)));
}

class ChannelsLast : public Kernels {
 public:
  explicit ChannelsLast(const Context& context) {
    std::vector<Tensor> filters;
    for (const sluice_parameter* parameter : parameters(context.run())) {
      const Tensor tensor = Tensor::borrow(parameter->tensor);
      if (tensor.rank() == 4 && std::string_view(parameter->name).ends_with("weight")) filters.push_back(tensor);
    }
    // In float32 a GPU's convolutions gain nothing from it.
    if (needs_cpu(context) || inactive_if(context, filters.empty(), "no convolutions")) return;
    for (const Tensor& filter : filters) call_all<"aten::set_data">(filter, kernels::channels_last(detach(filter)));
    constexpr int32_t outside_kernels = 10;
    substitute(context, choose, outside_kernels);
  }

 private:
  static Kernel choose(std::string_view name) {
    static const std::set<std::string_view> order_matters{
        "aten::as_strided", "aten::dropout",    "aten::dropout_",  "aten::native_dropout", "aten::alpha_dropout",
        "aten::rand_like",  "aten::randn_like", "aten::bernoulli", "aten::rrelu",          "aten::view_as"};
    if (name == "aten::conv2d" || name == "aten::conv2d.padding" || name == "aten::conv_transpose2d.input")
      return convolve;
    if (name == "aten::view" || name == "aten::_unsafe_view") return view;
    return order_matters.contains(name) ? in_row_major_order : Kernel();
  }
};

}  // namespace

SLUICE_PLUGIN(ChannelsLast, .name = "channels_last",
              .help = "Keeps images and convolution weights in the layout that CPU kernels want",
              .accuracy = SLUICE_WITHIN_ROUNDING)
