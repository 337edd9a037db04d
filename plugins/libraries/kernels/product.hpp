// Sharing products out among the compute threads, and what the plugins that run them have in common.
#pragma once

#include <sluice/optimization.hpp>

#include "layout.hpp"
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

}  // namespace kernels
