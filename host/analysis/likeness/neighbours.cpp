#include "analysis/likeness/neighbours.hpp"

#include <nanoflann.hpp>
#include <numeric>
#include <sluice/data.hpp>
#include <sluice/functions.hpp>

#include "analysis/likeness/parallel.hpp"
#include "analysis/likeness/sums.hpp"

namespace sluice {
namespace {

constexpr int tree_count = 6;
constexpr int32_t tree_width = 32;
constexpr int64_t usual_comparisons = 1000;  ///< for one row in one tree
constexpr int64_t most_comparisons = 4 * usual_comparisons;

/// Orthonormal directions in the first columns. A narrow vector is only turned, which keeps its distances.
Tensor random_directions(int64_t width, Random random) {
  const int64_t count = std::min<int64_t>(width, tree_width);
  std::vector<float> values(width * count);
  for (float& value : values) value = static_cast<float>(random.uniform() - 0.5);
  const Tensor directions = call_all<"aten::linalg_qr">(reshape(Tensor::copy_of(values), {width, count}))[0];
  return cat({directions, zeros({width, tree_width - count})}, 1);
}

/// One k-d tree. A search skips a branch unless its edge is `slack` times closer than the neighbours found so far.
class ProjectedTree {
 public:
  ProjectedTree(const Tensor& vectors, const std::vector<int32_t>& rows, Random random)
      : projected_(contiguous(call<"aten::mm">(vectors, random_directions(vectors.size(1), random)))),
        points_(projected_, rows),
        index_(tree_width, points_, nanoflann::KDTreeSingleIndexAdaptorParams(24)) {
    // Each leaf's points are put side by side. Scattered, most comparisons in a large set would wait for memory.
    std::vector<int32_t> in_order;
    in_order.reserve(rows.size());
    for (const uint32_t point : index_.vAcc_) in_order.push_back(rows[point]);
    points_ = Points(projected_, std::move(in_order));
    std::iota(index_.vAcc_.begin(), index_.vAcc_.end(), 0U);
    while (mean_comparisons() > usual_comparisons && slack_ < 1e6F) slack_ *= 1.5F;
  }

  /// Rows that lie together in the tree follow each other, so that searches in this order stay in the cache.
  const std::vector<int32_t>& rows_in_order() const { return points_.rows; }

  /// Visits the rows that seem nearest to `row`, which may be one of them. Returns how many it has compared.
  int64_t search(int32_t row, const auto& visit) const {
    std::array<uint32_t, Neighbours::most + 1> found{};
    std::array<float, found.size()> distances{};
    Results results(found.size());
    results.init(found.data(), distances.data());
    compared = 0;
    index_.findNeighbors(results, projected_.data<float>() + (int64_t{row} * tree_width), {slack_ - 1, false});
    for (size_t i = 0; i < results.size(); ++i) visit(points_.rows[found[i]]);
    return compared;
  }

  bool is_exhaustive() const { return slack_ == 1; }

 private:
  static inline thread_local int64_t compared = 0;

  // These three are spelt as nanoflann calls them.
  // NOLINTBEGIN(readability-identifier-naming)
  struct Points {
    Points(const Tensor& projected, std::vector<int32_t> chosen) : rows(std::move(chosen)) {
      const auto* all = projected.data<float>();
      values.reserve(rows.size() * tree_width);
      for (const int64_t row : rows)
        values.insert(values.end(), all + (row * tree_width), all + ((row + 1) * tree_width));
    }
    std::vector<int32_t> rows;
    std::vector<float> values;

    const float* at(size_t point) const { return &values[point * tree_width]; }
    size_t kdtree_get_point_count() const { return rows.size(); }
    float kdtree_get_pt(size_t point, size_t dimension) const { return at(point)[dimension]; }
    static bool kdtree_get_bbox(const auto& /*box*/) { return false; }
  };

  struct Metric {
    using ElementType = float;
    using DistanceType = float;
    explicit Metric(const Points& all) : points(all) {}
    float evalMetric(const float* query, uint32_t point, size_t /*width*/) const {
      ++compared;
      return squared_distance(query, points.at(point), tree_width);
    }
    static float accum_dist(float a, float b, size_t /*dimension*/) { return (a - b) * (a - b); }
    const Points& points;
  };

  struct Results : nanoflann::KNNResultSet<float, uint32_t> {
    using KNNResultSet::KNNResultSet;
    /// Nothing is nearer than -1, so that ends a search.
    // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the search is a template over this type
    float worstDist() const { return compared < most_comparisons ? KNNResultSet::worstDist() : -1; }
  };
  // NOLINTEND(readability-identifier-naming)

  int64_t mean_comparisons() const {
    const size_t trials = std::min<size_t>(64, points_.rows.size());
    int64_t total = 0;
    for (size_t i = 0; i < trials; ++i) total += search(points_.rows[i * points_.rows.size() / trials], [](int32_t) {});
    return total / static_cast<int64_t>(trials);
  }

  Tensor projected_;
  Points points_;
  nanoflann::KDTreeSingleIndexAdaptor<Metric, Points, tree_width> index_;
  float slack_ = 1;
};

}  // namespace

bool Neighbours::holds(int32_t row) const { return std::ranges::count(all(), row, &Neighbour::row) > 0; }

void Neighbours::offer(Neighbour neighbour) {
  if (neighbour.distance >= nearest_.back().distance) return;
  size_t place = std::min(count_, nearest_.size() - 1);
  count_ = place + 1;
  for (; place > 0 && nearest_[place - 1].distance > neighbour.distance; --place) nearest_[place] = nearest_[place - 1];
  nearest_[place] = neighbour;
}

NeighbourSearch find_neighbours(const Tensor& vectors, const std::vector<int32_t>& rows,
                                const std::vector<int32_t>& outsiders) {
  const auto* values = vectors.data<float>();
  const int64_t width = vectors.size(1);
  std::vector<Neighbours> found(vectors.size(0));
  std::atomic<int64_t> comparisons = 0;
  for (int number = 0; number < tree_count && !rows.empty(); ++number) {
    const ProjectedTree tree(vectors, rows, Random(number));
    std::vector<int32_t> queries = tree.rows_in_order();
    queries.insert(queries.end(), outsiders.begin(), outsiders.end());
    on_all_cores(std::ssize(queries), [&](int64_t first, int64_t last) {
      for (const int32_t row : std::span(queries).subspan(first, last - first)) {
        comparisons += tree.search(row, [&](int32_t other) {
          if (other == row || found[row].holds(other)) return;
          found[row].offer(
              {other, std::sqrt(squared_distance(values + (row * width), values + (other * width), width))});
        });
      }
    });
    if (width <= tree_width && tree.is_exhaustive() && number > 0) break;
  }
  return {std::move(found), comparisons};
}

}  // namespace sluice
