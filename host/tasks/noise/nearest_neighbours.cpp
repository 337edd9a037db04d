#include "tasks/noise/nearest_neighbours.hpp"

#include "tasks/noise/matrices.hpp"

namespace sluice {

NearestNeighbours::NearestNeighbours(const Tensor& points)
    : points_(points),
      searched_(std::min(points.size(0), std::max<int64_t>(400'000'000 / points.size(0), 2048))),
      among_searched_(search(0, searched_)) {}

std::vector<Tensor> NearestNeighbours::search(int64_t first, int64_t count) const {
  const int64_t at_once = block_rows(searched_ / 2);
  std::vector<Tensor> distances;
  std::vector<Tensor> rows;
  for (int64_t start = first; start < first + count; start += at_once) {
    const Tensor to_all = squared_distances(rows_of(points_, start, std::min(at_once, first + count - start)),
                                            rows_of(points_, 0, searched_));
    if (start < searched_) call<"aten::fill_.Scalar">(call<"aten::diagonal">(to_all, start), HUGE_VAL);
    const std::vector<Tensor> found = call_all<"aten::topk">(to_all, std::min(most, searched_ - 1), 1, false);
    distances.push_back(found[0]);
    rows.push_back(found[1]);
  }
  return {cat(distances), cat(rows)};
}

Tensor NearestNeighbours::vote(const RidgeTargets& targets, int64_t voters, int64_t first, int64_t count) const {
  count = std::min(count, points_.size(0) - first);
  const Tensor all = first + count <= searched_ ? rows_of(rows(), first, count) : search(first, count)[1];
  const Tensor nearest = contiguous(call<"aten::slice.Tensor">(all, 1, 0, voters));
  if (targets.values.rank() == 2) {
    constexpr int mean_of_bag = 1;
    const Tensor starts = call<"aten::arange">(count) * nearest.size(1);
    return call_all<"aten::embedding_bag">(targets.values, flatten(nearest), starts, false, mean_of_bag)[0];
  }
  return call<"aten::scatter_.value_reduce">(zeros({count, targets.width}), 1,
                                             call<"aten::take">(targets.values, nearest),
                                             1 / static_cast<double>(nearest.size(1)), named("reduce", "add"));
}

}  // namespace sluice
