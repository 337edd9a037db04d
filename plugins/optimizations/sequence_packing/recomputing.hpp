// Gradient checkpointing: a computation that keeps no activations, and runs again in backward.
#pragma once

#include <functional>
#include <sluice/autograd.hpp>
#include <sluice/functions.hpp>

namespace packing {

/// `compute(trained)` gives tensors that depend on no other ones that train.
class Recomputed {
 public:
  using Tensors = std::vector<sluice::Tensor>;
  using Compute = std::function<Tensors(const Tensors& trained)>;

  static Tensors run(Compute compute, const Tensors& trained) {
    using namespace sluice;
    Tensors outputs;
    {
      const GradMode without_gradients(false);
      outputs = compute(trained);
      for (Tensor& output : outputs) output = clone(output);  // a view could not be given a history
    }
    Tensors floating;
    std::ranges::copy_if(outputs, std::back_inserter(floating), is_floating);
    const auto table = sized<sluice_backward>(
        new Recomputed(std::move(compute), trained), callback<&Recomputed::apply>,
        +[](void* self) { delete static_cast<Recomputed*>(self); });
    const sluice_value from = to_value(trained);
    const sluice_value made = to_value(floating);
    check(autograd().attach(from.as.tensors, from.count, made.as.tensors, made.count, &table));
    return outputs;
  }

 private:
  Recomputed(Compute compute, Tensors trained) : compute_(std::move(compute)), trained_(std::move(trained)) {}

  static bool is_floating(const sluice::Tensor& x) { return x.dtype() <= SLUICE_BFLOAT16; }

  /// It differentiates by stand-ins, since the ranks take a parameter's first gradient in a backward for its last.
  void apply(sluice_tensor* const* incoming, const uint8_t* /*wanted*/, sluice_tensor** outgoing) const {
    using namespace sluice;
    const GradMode with_gradients(true);
    Tensors leaves;
    for (const Tensor& tensor : trained_) leaves.push_back(call<"aten::requires_grad_">(detach(tensor)));
    Tensor total;
    for (const Tensor& output : compute_(leaves)) {
      const Tensor slopes = is_floating(output) ? Tensor::borrow(*incoming++) : Tensor();
      if (slopes && output.requires_grad()) total = total ? total + sum(output * slopes) : sum(output * slopes);
    }
    if (total) call_all<"aten::_backward">(total, leaves);
    for (const Tensor& leaf : leaves) *outgoing++ = gradient(leaf).release();
  }

  Compute compute_;
  Tensors trained_;
};

}  // namespace packing
