#include "kernel.hpp"

#include "kernels/layout.hpp"

namespace fusion {

using namespace sluice;

thread_local BatchNormKernel::Errand* BatchNormKernel::errand_ = nullptr;

BatchNormKernel::BatchNormKernel(const Context& context)
    : threads_(context.run().compute_threads),
      calls_(context),
      not_images_(Counter::of_passed_on(context, "input that is not a batch of images")),
      other_layout_(Counter::of_passed_on(context, "sliced or transposed input")),
      one_value_(Counter::of_passed_on(context, "one value for each channel")),
      incomplete_(Counter::of_passed_on(context, "batch norm without weights or running statistics")) {
  substitute(context, "aten::batch_norm", [this](const KernelCall& call) { compute(call); }, SLUICE_ORDER_KERNEL);
}

bool BatchNormKernel::send(const KernelCall& call, const Tail* tail) {
  Errand errand{tail};
  errand_ = &errand;
  const sluice_status status = call.fallback.call(call.fallback.self, call.arguments, call.results);
  errand_ = nullptr;
  check(status);
  return errand.taken;
}

bool BatchNormKernel::rehearse(const KernelCall& call) { return send(call, nullptr); }

void BatchNormKernel::call_with_tail(const KernelCall& call, const Tail& tail) {
  if (!send(call, &tail)) throw Error("another optimization took this call only some of the time; disable one of them");
}

kernels::Obstacle BatchNormKernel::obstacle_to(const KernelCall& call) const {
  const Tensor x = call.tensor(input);
  if (!x || x.rank() != 4) return &not_images_;
  if (const kernels::Obstacle found = calls_.obstacle_in(x)) return found;
  if (!x.is_contiguous() && !kernels::is_channels_last(x)) return &other_layout_;
  if (x.numel() == x.size(1)) return &one_value_;
  for (const Argument which : {weight, bias, running_mean, running_var}) {
    const Tensor values = call.tensor(which);
    if (!values) return &incomplete_;
    if (const kernels::Obstacle found = calls_.obstacle_in(values)) return found;
    if (values.shape() != Shape{x.size(1)}) return &calls_.invalid;
    if (!values.is_contiguous()) return &other_layout_;
  }
  return nullptr;
}

void BatchNormKernel::compute(const KernelCall& call) const {
  const kernels::Obstacle obstacle = obstacle_to(call);
  const bool is_rehearsal = errand_ != nullptr && errand_->tail == nullptr;
  if (errand_ != nullptr) errand_->taken = obstacle == nullptr;
  if (obstacle != nullptr) {
    if (!is_rehearsal) obstacle->add();
    call.fall_back();
    return;
  }
  const Tail tail = errand_ != nullptr && !is_rehearsal ? *errand_->tail : Tail();
  if (!is_rehearsal) calls_.taken.add(1 + tail.operator_count());
  call.results[0] = result_of(batch_norm(call.arguments, tail, threads_));
}

}  // namespace fusion
