// Counting the calls of a kernel that computes in float32 on the CPU.
#pragma once

#include <sluice/optimization.hpp>

namespace kernels {

/// A reason to pass a call on, or null where there is none.
using Obstacle = const sluice::Counter*;

class Calls {
 public:
  explicit Calls(const sluice::Context& context)
      : taken(sluice::Counter::of_taken(context)),
        invalid(sluice::Counter::of_passed_on(context, "arguments that do not fit together")),
        bfloat16_(sluice::Counter::of_passed_on(context, "bfloat16 input, as under mixed_precision")),
        other_type_(sluice::Counter::of_passed_on(context, "input that is not float32")),
        empty_(sluice::Counter::of_passed_on(context, "empty input")) {}

  /// The first thing that keeps these from being float32 values on the CPU. Absent ones are passed over.
  Obstacle obstacle_in(const auto&... tensors) const {
    for (const sluice::Tensor* x : {&tensors...}) {
      if (!*x) continue;
      const sluice_tensor_info info = x->info();
      if (info.dtype == SLUICE_BFLOAT16) return &bfloat16_;
      if (info.dtype != SLUICE_FLOAT32 || info.device.type != SLUICE_CPU) return &other_type_;
      if (sluice::element_count({info.shape, static_cast<size_t>(info.rank)}) == 0) return &empty_;
    }
    return nullptr;
  }

  /// Counts the call. If there is an obstacle, it also passes the call on, and returns false.
  bool takes(const sluice::KernelCall& call, Obstacle obstacle) const {
    if (obstacle == nullptr) {
      taken.add();
      return true;
    }
    obstacle->add();
    call.fall_back();
    return false;
  }

  sluice::Counter taken;
  sluice::Counter invalid;  ///< left to ATen, which says what is wrong with them

 private:
  sluice::Counter bfloat16_;
  sluice::Counter other_type_;
  sluice::Counter empty_;
};

}  // namespace kernels
