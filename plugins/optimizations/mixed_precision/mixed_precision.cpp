#include <set>
#include <sluice/functions.hpp>
#include <sluice/optimization.hpp>

namespace {

using namespace sluice;

/// Calls the operator with its tensors of type `from` converted to `dtype`.
void call_converted(const KernelCall& call, sluice_dtype from, sluice_dtype dtype) {
  std::vector arguments(call.arguments, call.arguments + call.op.argument_count);
  std::vector<Tensor> converted;
  std::deque<std::vector<Tensor>> lists;
  for (sluice_value& argument : arguments) {
    if (argument.type == SLUICE_VALUE_TENSORS) {
      std::vector<Tensor>& list = lists.emplace_back(borrow_all(argument.as.tensors, argument.count));
      for (Tensor& item : list) item = item && item.dtype() == from ? to(item, dtype) : item;
      argument = to_value(list);
    }
    const Tensor tensor = tensor_in(argument);
    if (tensor && tensor.dtype() == from) argument = to_value(converted.emplace_back(to(tensor, dtype)));
  }
  call.fall_back(arguments.data());
}

/// Weights, gradients and the optimizer stay in float32. bfloat16 has float32's range, so the loss needs no scaling.
class MixedPrecision : public Kernels {
 public:
  explicit MixedPrecision(const Context& context)
      : taken_(Counter::of_taken(context)), other_type_(Counter::of_passed_on(context, "input that is not float32")) {
    if (inactive_if(context, context.run().has_bfloat16 == 0 && !context.flag("emulate"),
                    context.run().device == cpu ? "this processor has no bfloat16 instructions"
                                                : "this device has no bfloat16"))
      return;
    substitute(context, [this](std::string_view name) { return kernel_for(name); }, SLUICE_ORDER_PRECISION);
  }

 private:
  void multiply(const KernelCall& call) const {
    const bool is_einsum = call.arguments[0].type == SLUICE_VALUE_STRING;
    const sluice_dtype given = (is_einsum ? Tensor::borrow(call.arguments[1].as.tensors[0]) : call.tensor(0)).dtype();
    if (given == SLUICE_FLOAT32 || given == SLUICE_BFLOAT16) {
      taken_.add();
      call_converted(call, SLUICE_FLOAT32, SLUICE_BFLOAT16);
    } else {
      other_type_.add();
      call.fall_back();
    }
  }

  Kernel kernel_for(std::string_view name) const {
    static const std::set<std::string_view> products{"aten::linear",
                                                     "aten::matmul",
                                                     "aten::einsum",
                                                     "aten::mm",
                                                     "aten::bmm",
                                                     "aten::addmm",
                                                     "aten::baddbmm",
                                                     "aten::conv1d",
                                                     "aten::conv2d",
                                                     "aten::conv3d",
                                                     "aten::conv2d.padding",
                                                     "aten::conv_transpose2d.input",
                                                     "aten::scaled_dot_product_attention"};
    static const std::set<std::string_view> either{
        "aten::relu",       "aten::gelu",       "aten::silu",       "aten::hardswish",  "aten::dropout",
        "aten::max_pool2d", "aten::batch_norm", "aten::add.Tensor", "aten::mul.Tensor", "aten::upsample_nearest2d"};
    if (products.contains(name)) return [this](const KernelCall& call) { multiply(call); };
    if (either.contains(name) || name.starts_with("fused::")) return {};  // a fusion declines what it cannot take
    // Anything else, losses and sums above all, computes in float32. Views and in-place operators must keep their
    // tensor.
    return [](const KernelCall& call) {
      if (std::string_view(call.op.schema).find("Tensor(") != std::string_view::npos) {
        call.fall_back();
      } else {
        call_converted(call, SLUICE_BFLOAT16, SLUICE_FLOAT32);
      }
    };
  }

  Counter taken_;
  Counter other_type_;
};

}  // namespace

SLUICE_PLUGIN(MixedPrecision, .name = "mixed_precision", .help = "Matrix products and convolutions in bfloat16",
              .accuracy = SLUICE_APPROXIMATE,
              .options = {{"emulate", SLUICE_VALUE_BOOL, "false",
                           "Run without bfloat16 instructions too, slowly, to see its accuracy"}})
