#include "tasks/exact_search.hpp"

#include <faiss/utils/distances.h>

#include <bit>
#include <sluice/functions.hpp>

namespace sluice {
namespace {

NearestSlots slots_of_query(const NearestSlots& all, int64_t query) {
  return {all.count, all.squared_distances + (query * all.count), all.rows + (query * all.count)};
}

/// Of equally near points, the earlier stays ahead.
void insert_if_nearer(const NearestSlots& own, float distance, int64_t row) {
  int64_t place = own.count - 1;
  if (!(distance < own.squared_distances[place])) return;
  for (; place > 0 && own.squared_distances[place - 1] > distance; --place) {
    own.squared_distances[place] = own.squared_distances[place - 1];
    own.rows[place] = own.rows[place - 1];
  }
  own.squared_distances[place] = distance;
  own.rows[place] = row;
}

/// `products` are one query's with the points from `first_row` on. Lengths are squared.
void take_nearer(const NearestSlots& own, float own_length, std::span<const float> lengths, const float* products,
                 int64_t first_row) {
  constexpr size_t at_once = 32;
  static constexpr auto bits = [] {  // a table, since SSE2 cannot shift each lane by its own amount
    std::array<uint32_t, at_once> made{};
    for (size_t i = 0; i < at_once; ++i) made[i] = 1U << i;
    return made;
  }();
  const auto distance = [&](size_t i) { return own_length + lengths[i] - (2 * products[i]); };
  const auto insert = [&](size_t i) { insert_if_nearer(own, std::max(distance(i), 0.0F), first_row + i); };
  size_t first = 0;
  for (; first + at_once <= lengths.size(); first += at_once) {
    const float farthest = own.squared_distances[own.count - 1];
    uint32_t nearer = 0;
    for (size_t i = 0; i < at_once; ++i) nearer |= bits[i] & -static_cast<uint32_t>(distance(first + i) < farthest);
    for (; nearer != 0; nearer &= nearer - 1) insert(first + std::countr_zero(nearer));
  }
  for (; first < lengths.size(); ++first) insert(first);
}

std::vector<float> squared_lengths_of(const Tensor& vectors) {
  std::vector<float> lengths(vectors.size(0));
  const int64_t width = vectors.size(1);
  for (const float* from = vectors.data<float>(); float& length : lengths)
    length = faiss::fvec_norm_L2sqr(std::exchange(from, from + width), width);
  return lengths;
}

}  // namespace

ExactSearch::ExactSearch(Tensor points) : points_(std::move(points)), squared_lengths_(squared_lengths_of(points_)) {}

void ExactSearch::find_by_subtracting(const float* queries, int64_t count, const NearestSlots& found) const {
  faiss::knn_L2sqr(queries, points_.data<float>(), points_.size(1), count, points_.size(0), found.count,
                   found.squared_distances, found.rows);
}

void ExactSearch::find(const Tensor& queries, std::span<const float> limits, const NearestSlots& found) const {
  constexpr int64_t points_at_once = 1024;
  // Expanding the square loses a distance that is small beside the vectors' lengths, as between rows that share a fill
  // value. For a few queries faiss subtracts.
  constexpr float least_share_of_length = 1e-4F;
  const int64_t count = queries.size(0);
  const auto* values = queries.data<float>();
  if (count < faiss::distance_compute_blas_threshold) {
    find_by_subtracting(values, count, found);
    return;
  }
  const std::vector<float> own_lengths = squared_lengths_of(queries);
  std::fill_n(found.rows, count * found.count, -1);
  for (int64_t i = 0; i < count; ++i) {
    std::fill_n(slots_of_query(found, i).squared_distances, found.count,
                std::max(limits[i], least_share_of_length * own_lengths[i]));
  }
  for (int64_t first = 0; first < points_.size(0); first += points_at_once) {
    const Tensor some = call<"aten::slice.Tensor">(points_, 0, first, first + points_at_once);
    const Tensor products = call<"aten::mm">(queries, call<"aten::t">(some));
    const std::span lengths = std::span(squared_lengths_).subspan(first, some.size(0));
    const auto* all = products.data<float>();
    for (int64_t i = 0; i < count; ++i)
      take_nearer(slots_of_query(found, i), own_lengths[i], lengths, all + (i * lengths.size()), first);
  }
  for (int64_t i = 0; i < count; ++i) {
    const NearestSlots own = slots_of_query(found, i);
    if (own.squared_distances[found.count - 1] < least_share_of_length * own_lengths[i])
      find_by_subtracting(values + (i * points_.size(1)), 1, own);
  }
}

}  // namespace sluice
