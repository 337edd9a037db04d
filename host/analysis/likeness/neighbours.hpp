// Approximate nearest neighbours, from nanoflann's k-d trees over random projections.
#pragma once

#include <array>
#include <cmath>
#include <sluice/tensor.hpp>

namespace sluice {

struct Neighbour {
  int32_t row = -1;
  float distance = INFINITY;
};

/// The nearest rows that are known, nearest first.
class Neighbours {
 public:
  static constexpr int64_t most = 16;

  std::span<const Neighbour> all() const { return {nearest_.data(), count_}; }
  bool holds(int32_t row) const;
  /// Keeps it if it is among the nearest. It must not be held already.
  void offer(Neighbour neighbour);

 private:
  std::array<Neighbour, most> nearest_;
  size_t count_ = 0;
};

struct NeighbourSearch {
  /// By row, with Euclidean distances. No row is its own neighbour.
  std::vector<Neighbours> found;
  /// How many distances the trees took. It is bounded for each row, however many there are.
  int64_t comparisons = 0;
};

/// For each of `rows` and of `outsiders`, the nearest of `rows`. `vectors` is float32 [all rows, width], contiguous and
/// finite. The result does not depend on the number of cores.
NeighbourSearch find_neighbours(const Tensor& vectors, const std::vector<int32_t>& rows,
                                const std::vector<int32_t>& outsiders);

}  // namespace sluice
