// Sharing products out among the compute threads, and what the plugins that run them have in common.
#pragma once

#include <sluice/optimization.hpp>

#include "routines.hpp"

namespace kernels {

/// This thread's own scratch memory, valid until its next call.
float* scratch(int64_t floats);

/// Where part `index` of `parts` nearly equal ones begins.
inline int64_t boundary(int64_t total, int64_t index, int64_t parts) { return total * index / parts; }

/// Runs the products side by side. How they are shared out has no effect on their results.
void multiply(std::span<const Product> products, int threads);

/// Without wide vectors, or beside MKL on the processors that it is tuned for, these kernels would lose.
bool has_wide_vectors();
bool is_intel();

inline bool is_cpu_float(const sluice::Tensor& x) {
  return x && x.on_cpu() && x.dtype() == SLUICE_FLOAT32 && x.numel() > 0;
}

inline sluice::Shape channels_last_strides(const sluice::Shape& shape) {
  return {shape[1] * shape[2] * shape[3], 1, shape[1] * shape[3], shape[1]};
}
inline sluice::Tensor empty_channels_last(const sluice::Shape& shape, sluice_dtype dtype = SLUICE_FLOAT32) {
  return sluice::Tensor::empty_strided(shape, channels_last_strides(shape), dtype);
}
inline sluice::Tensor channels_last(const sluice::Tensor& x) {
  return sluice::call<"aten::contiguous">(x, sluice::channels_last_format);
}

}  // namespace kernels
