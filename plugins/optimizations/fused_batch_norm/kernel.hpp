// The fused kernel's place on the operator seam: inside the wrappers that change layouts and types, so that they see a
// fused call like any other batch norm.
#pragma once

#include "fused.hpp"
#include "kernels/calls.hpp"

namespace fusion {

class BatchNormKernel : public sluice::Kernels {
 public:
  explicit BatchNormKernel(const sluice::Context& context);

  /// Makes the call without counting it. True if it reached this kernel, and could have had a tail.
  bool rehearse(const sluice::KernelCall& call);
  /// Makes the call, with `tail` after the batch norm.
  void call_with_tail(const sluice::KernelCall& call, const Tail& tail);

 private:
  /// What the two functions above want of the call that is on its way through the other wrappers.
  struct Errand {
    const Tail* tail = nullptr;  ///< null in a rehearsal
    bool taken = false;
  };

  bool send(const sluice::KernelCall& call, const Tail* tail);
  kernels::Obstacle obstacle_to(const sluice::KernelCall& call) const;
  void compute(const sluice::KernelCall& call) const;

  static thread_local Errand* errand_;
  int threads_;
  kernels::Calls calls_;
  sluice::Counter not_images_;
  sluice::Counter other_layout_;
  sluice::Counter one_value_;
  sluice::Counter incomplete_;
};

}  // namespace fusion
