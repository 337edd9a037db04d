// Nearest neighbours by comparing each query with every point.
#pragma once

#include <sluice/tensor.hpp>

namespace sluice {

/// Where the results of some queries go: `count` places for each, nearest first.
struct NearestSlots {
  int64_t count;
  float* squared_distances;
  int64_t* rows;
};

/// It finds what faiss::knn_L2sqr does, but takes a limit for each query and passes over farther points 32 at a time.
/// In a search by cells nearly all are farther, and faiss took longer to select among them than to multiply.
class ExactSearch {
 public:
  /// float32 [rows, width], contiguous.
  explicit ExactSearch(Tensor points);

  /// On this thread alone. Points at or beyond a query's squared limit may be left out. A place that stays empty has
  /// the row -1. [any thread]
  void find(const Tensor& queries, std::span<const float> limits, const NearestSlots& found) const;

 private:
  void find_by_subtracting(const float* queries, int64_t count, const NearestSlots& found) const;

  Tensor points_;
  std::vector<float> squared_lengths_;
};

}  // namespace sluice
