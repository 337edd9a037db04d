// Batch norm and what follows it, as one function with one backward.
#pragma once

#include <sluice/operator.hpp>

namespace fusion {

/// What follows the batch norm, in this order.
struct Tail {
  sluice::Tensor residual;
  bool relu = false;
  int64_t window = 0;  ///< of a square max pooling; 0 for none
  int64_t stride = 0;
  int64_t padding = 0;
};

/// `arguments` are those of aten::batch_norm. It applies to float32, channels-last images on the CPU.
bool applies_to(const sluice_value* arguments);
sluice::Tensor batch_norm(const sluice_value* arguments, const Tail& tail, int threads);

}  // namespace fusion
