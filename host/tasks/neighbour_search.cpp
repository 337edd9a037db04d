#include "tasks/neighbour_search.hpp"

#include <faiss/Clustering.h>
#include <faiss/IndexFlat.h>

#include <cfloat>
#include <sluice/data.hpp>
#include <sluice/functions.hpp>

#include "ranks/parallel.hpp"
#include "tasks/exact_search.hpp"

namespace sluice {
namespace {

using RowList = std::vector<int32_t>;

/// So many are compared with all that visit them.
constexpr int64_t most_in_a_cell = 8192;

Tensor vectors_of(const Tensor& vectors, std::span<const int32_t> rows) {
  return call<"aten::index_select">(vectors, 0, Tensor::copy_of(rows.data(), {std::ssize(rows)}, SLUICE_INT32));
}

/// Calls `visit` with each of `queries`, and the places and squared distances of its nearest points. `limit` gives a
/// query's distance from which points are of no interest. Both are called on all cores.
void visit_nearest(const Tensor& points, const Tensor& vectors, const RowList& queries, int64_t count,
                   const auto& limit, const auto& visit) {
  const ExactSearch search(points);
  on_all_cores(std::ssize(queries), [&](int64_t first, int64_t last) {
    const std::span some = std::span(queries).subspan(first, last - first);
    std::vector<float> limits(some.size());
    std::ranges::transform(some, limits.begin(),
                           [&](int32_t query) { return std::min(limit(query) * limit(query), FLT_MAX); });
    std::vector<float> distances(some.size() * count);
    std::vector<int64_t> places(some.size() * count);
    search.find(vectors_of(vectors, some), limits, {count, distances.data(), places.data()});
    for (size_t i = 0; i < some.size(); ++i) {
      const std::span own = std::span(places).subspan(i * count, count);
      visit(some[i], std::span(own.begin(), std::ranges::find(own, -1)), &distances[i * count]);
    }
  });
}

void search_all(const Tensor& vectors, const RowList& rows, const RowList& queries, NeighbourSearch& search) {
  std::atomic<int64_t> offers = 0;
  const auto radius = [&](int32_t query) { return search.found[query].radius(); };
  visit_nearest(vectors_of(vectors, rows), vectors, queries, Neighbours::most + 1, radius,
                [&](int32_t query, std::span<const int64_t> places, const float* distances) {
                  if (!places.empty()) offers.fetch_add(std::ssize(places), std::memory_order_relaxed);
                  for (size_t i = 0; i < places.size(); ++i) {
                    if (rows[places[i]] != query) search.found[query].offer({rows[places[i]], std::sqrt(distances[i])});
                  }
                });
  search.comparisons += std::ssize(rows) * std::ssize(queries);
  search.offers += offers;
}

Tensor centroids_of(const Tensor& vectors, const RowList& rows, int64_t count) {
  constexpr int points_for_each = 24;
  RowList some(count * points_for_each);
  for (Random random(1); int32_t& row : some) row = rows[random.below(std::ssize(rows))];
  const Tensor points = vectors_of(vectors, some);
  faiss::Clustering kmeans(static_cast<int>(points.size(1)), static_cast<int>(count));
  kmeans.niter = 5;
  kmeans.min_points_per_centroid = points_for_each;
  faiss::IndexFlatL2 index(points.size(1));
  on_all_cores(1, [&](int64_t, int64_t) { kmeans.train(points.size(0), points.data<float>(), index); });
  return reshape(Tensor::copy_of(kmeans.centroids), {count, -1});
}

/// An inverted file: k-means parts the rows into cells, and a query is compared with those in its nearest cells. It
/// goes cell by cell, since faiss's own would hold a second copy of all vectors, and compare them without matrix
/// products.
void search_cells(const Tensor& vectors, const RowList& rows, const RowList& queries, NeighbourSearch& search) {
  constexpr int64_t usual_in_a_cell = 512;
  constexpr int64_t most_cells = 2048;
  constexpr int64_t probes = 8;
  constexpr size_t most_beyond_home = most_in_a_cell;  // or the large cells in the middle would be visited by all
  if (rows.empty()) return;
  if (std::ssize(rows) <= most_in_a_cell) {
    search_all(vectors, rows, queries, search);
    return;
  }
  const Tensor centroids = centroids_of(vectors, rows, std::min(std::ssize(rows) / usual_in_a_cell, most_cells));
  std::vector<RowList> members(centroids.size(0));
  std::vector<RowList> visitors(centroids.size(0));
  std::vector<std::array<int16_t, probes>> cells_of(search.found.size());
  visit_nearest(
      centroids, vectors, queries, probes, [](int32_t /*query*/) { return INFINITY; },
      [&](int32_t query, std::span<const int64_t> cells, const float* /*distances*/) {
        cells_of[query].fill(-1);
        std::ranges::copy(cells, cells_of[query].begin());
      });
  for (const int32_t row : rows) members[cells_of[row][0]].push_back(row);
  for (const int32_t query : queries) {
    size_t room = most_beyond_home + members[cells_of[query][0]].size();
    for (const int32_t cell : cells_of[query]) {
      if (cell < 0 || members[cell].size() > room) continue;
      room -= members[cell].size();
      visitors[cell].push_back(query);
    }
  }
  cells_of = decltype(cells_of)();
  for (size_t cell = 0; cell < members.size(); ++cell) {
    // Rows that k-means cannot part are as good as equal, so any of them will do as neighbours.
    if (10 * members[cell].size() > 9 * rows.size() && members[cell].size() > most_in_a_cell)
      members[cell].resize(most_in_a_cell);
    search_cells(vectors, members[cell], visitors[cell], search);
  }
}

}  // namespace

Nearest nearest_among(const Tensor& points, const Tensor& queries, int64_t count) {
  const Nearest nearest{Tensor::empty({queries.size(0), count}), Tensor::empty({queries.size(0), count}, SLUICE_INT64)};
  const ExactSearch search(points);
  on_all_cores(queries.size(0), [&](int64_t first, int64_t last) {
    search.find(call<"aten::slice.Tensor">(queries, 0, first, last), std::vector(last - first, FLT_MAX),
                {count, nearest.squared_distances.data<float>() + (first * count),
                 nearest.rows.data<int64_t>() + (first * count)});
  });
  return nearest;
}

void Neighbours::offer(Neighbour neighbour) {
  if (neighbour.distance >= radius()) return;
  size_t place = std::min(count_, nearest_.size() - 1);
  count_ = place + 1;
  for (; place > 0 && nearest_[place - 1].distance > neighbour.distance; --place) nearest_[place] = nearest_[place - 1];
  nearest_[place] = neighbour;
}

NeighbourSearch find_neighbours(const Tensor& vectors, const std::vector<int32_t>& rows,
                                const std::vector<int32_t>& outsiders) {
  NeighbourSearch search{std::vector<Neighbours>(vectors.size(0))};
  RowList queries = rows;
  queries.insert(queries.end(), outsiders.begin(), outsiders.end());
  search_cells(vectors, rows, queries, search);
  if (std::ssize(rows) <= most_in_a_cell) return search;

  // A row whose neighbours lie in other cells would pass for an outlier, so the loneliest are compared with all.
  std::vector<std::pair<float, size_t>> by_radius(queries.size());
  for (size_t i = 0; i < queries.size(); ++i) by_radius[i] = {-search.found[queries[i]].radius(), i};
  RowList loneliest(std::clamp<size_t>(queries.size() / 200, 256, 2048));
  std::ranges::partial_sort(by_radius, by_radius.begin() + std::ssize(loneliest));
  for (size_t i = 0; i < loneliest.size(); ++i) loneliest[i] = queries[by_radius[i].second];
  for (const int32_t row : loneliest) search.found[row] = {};
  for (auto first = rows.begin(), last = first; first != rows.end(); first = last) {
    last += std::min(most_in_a_cell, rows.end() - first);
    search_all(vectors, {first, last}, loneliest, search);
  }
  return search;
}

}  // namespace sluice
