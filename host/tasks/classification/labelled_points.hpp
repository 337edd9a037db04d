// Samples as points, for judges that go by which samples are alike.
#pragma once

#include <sluice/functions.hpp>

namespace sluice {

struct LabelledPoints {
  Tensor points;  ///< float32 [rows, width]
  Tensor labels;  ///< int64 [rows]
  int64_t classes;

  int64_t rows() const { return points.size(0); }
  /// Up to `count` rows. They come in a random order, so that any stretch of them is a fair sample.
  LabelledPoints stretch(int64_t first, int64_t count) const {
    const auto cut = [&](const Tensor& all) { return call<"aten::slice.Tensor">(all, 0, first, first + count); };
    return {cut(points), cut(labels), classes};
  }
  /// float32 [rows, classes]
  Tensor one_hot() const { return call<"aten::scatter.value">(zeros({rows(), classes}), 1, unsqueeze(labels, 1), 1); }
};

inline Tensor transposed(const Tensor& matrix) { return call<"aten::t">(matrix); }
inline Tensor product(const Tensor& a, const Tensor& b) { return call<"aten::mm">(a, b); }
inline Tensor squared_lengths(const Tensor& rows) {
  return call<"aten::square">(call<"aten::linalg_vector_norm">(rows, 2, Shape{1}));
}
inline double number_in(const Tensor& scalar) { return *to(scalar, SLUICE_FLOAT64).data<double>(); }

/// [rows of a, rows of b]
inline Tensor squared_distances(const Tensor& a, const Tensor& b) {
  const Tensor distances = call<"aten::addmm">(squared_lengths(b), a, transposed(b), named("alpha", -2));
  return call<"aten::clamp_min_">(call<"aten::add_.Tensor">(distances, unsqueeze(squared_lengths(a), 1)), 0);
}

}  // namespace sluice
