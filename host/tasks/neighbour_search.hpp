// Nearest neighbours by Euclidean distance. Vectors are float32 [rows, width] and contiguous. No result
// depends on the number of cores.
#pragma once

#include <array>
#include <cmath>
#include <sluice/tensor.hpp>

namespace sluice {

/// Both are [queries, count], nearest first.
struct Nearest {
  Tensor squared_distances;
  Tensor rows;  ///< int64; -1 where there are too few points. A point with a NaN is never found.
};

/// Compares each query with every point.
Nearest nearest_among(const Tensor& points, const Tensor& queries, int64_t count);

struct Neighbour {
  int32_t row = -1;
  float distance = INFINITY;
};

/// The nearest rows that are known, nearest first.
class Neighbours {
 public:
  static constexpr int64_t most = 16;

  std::span<const Neighbour> all() const { return {nearest_.data(), count_}; }
  /// The distance of the farthest; infinite while there is room.
  float radius() const { return nearest_.back().distance; }
  /// Keeps it if it is among the nearest. It must not be held already.
  void offer(Neighbour neighbour);

 private:
  std::array<Neighbour, most> nearest_;
  size_t count_ = 0;
};

struct NeighbourSearch {
  /// By row. No row is its own neighbour.
  std::vector<Neighbours> found;
  /// Of pairs of rows. It is bounded for each row, however many there are.
  int64_t comparisons = 0;
  /// How many of those were near enough to be looked at twice.
  int64_t offers = 0;
};

/// For each of `rows` and of `outsiders`, the nearest of `rows`, which must be finite. It is exact for a few thousand.
NeighbourSearch find_neighbours(const Tensor& vectors, const std::vector<int32_t>& rows,
                                const std::vector<int32_t>& outsiders);

}  // namespace sluice
