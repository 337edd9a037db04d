// The linear algebra that the judges of labels share. Rows are samples.
#pragma once

#include <sluice/functions.hpp>

namespace sluice {

inline Tensor transposed(const Tensor& matrix) { return call<"aten::t">(matrix); }
inline Tensor product(const Tensor& a, const Tensor& b) { return call<"aten::mm">(a, b); }
/// Up to `count` of them.
inline Tensor rows_of(const Tensor& all, int64_t first, int64_t count) {
  return call<"aten::slice.Tensor">(all, 0, first, first + count);
}
inline Tensor squared_lengths(const Tensor& rows) {
  return call<"aten::square">(call<"aten::linalg_vector_norm">(rows, 2, Shape{1}));
}
inline double number_in(const Tensor& scalar) { return *to(scalar, SLUICE_FLOAT64).data<double>(); }

/// [rows of a, rows of b]
inline Tensor squared_distances(const Tensor& a, const Tensor& b) {
  const Tensor distances = call<"aten::addmm">(squared_lengths(b), a, transposed(b), named("alpha", -2));
  return call<"aten::clamp_min_">(call<"aten::add_.Tensor">(distances, unsqueeze(squared_lengths(a), 1)), 0);
}

/// The eigenvalues, none below 0, and their vectors as columns.
inline std::pair<Tensor, Tensor> eigen(const Tensor& symmetric) {
  const std::vector<Tensor> found = call_all<"aten::linalg_eigh">(symmetric);
  return {call<"aten::clamp_min">(found[0], 0), found[1]};
}

/// How many rows of that width to work on at once.
inline int64_t block_rows(int64_t width) { return std::clamp<int64_t>((int64_t{1} << 22U) / width, 16, 4096); }

}  // namespace sluice
