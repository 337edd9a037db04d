// RMS norm and the sum before it, as one function with one backward.
#pragma once

#include <sluice/tensor.hpp>

namespace layers {

/// rms_norm(x + residual) over the last dimension. The terms are dense and alike in strides, with a last one of 1.
struct RmsOperands {
  sluice::Tensor x;
  sluice::Tensor residual;  ///< may be empty
  sluice::Tensor weight;
  double eps;
  sluice_dtype dtype;  ///< of the result
};

/// The result and, with a residual, the sum in float32.
std::vector<sluice::Tensor> rms_norm(const RmsOperands& operands, int threads);

}  // namespace layers
