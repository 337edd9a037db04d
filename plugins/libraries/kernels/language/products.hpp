// Products whose right factor is read as it is stored, on the compute threads.
#pragma once

#include "../matrix.hpp"
#include "routines.hpp"

namespace kernels {

/// target = scale * (the sum of each left * right) + bias, as in a ProductSum.
struct MatrixSum {
  std::vector<std::pair<Matrix, Matrix>> terms;
  Values target;
  int64_t pitch;
  const float* bias = nullptr;
  float scale = 1;
};

/// Runs them side by side. How they are shared out has no effect on their results.
void multiply_sums(const std::vector<MatrixSum>& sums, int threads);

/// Adds left.transposed() * right to dense rows of `sums`. Both are of one type, and lie in rows.
void add_correlation(const Matrix& left, const Matrix& right, float* sums, int threads);

}  // namespace kernels
