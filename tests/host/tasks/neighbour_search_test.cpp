#include "tasks/neighbour_search.hpp"

#include <gtest/gtest.h>

#include <numeric>
#include <sluice/functions.hpp>

#include "support.hpp"

namespace sluice {
namespace {

std::vector<int32_t> first_rows(int64_t count) {
  std::vector<int32_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

TEST(tasks, neighbours_in_few_dimensions_are_the_true_ones_and_never_outsiders) {
  const Tensor vectors = uniform({300, 3}, 0, 1);
  const NeighbourSearch search = find_neighbours(vectors, first_rows(299), {299});
  const std::vector<float> all = to_vector<float>(call<"aten::cdist">(vectors, vectors, 2.0, 2));
  for (int32_t row = 0; row < 300; ++row) {
    std::vector<int32_t> expected = first_rows(299);
    std::erase(expected, row);
    std::ranges::sort(expected, {}, [&](int32_t other) { return all[(row * 300) + other]; });
    ASSERT_EQ(search.found[row].all().size(), Neighbours::most);
    for (int64_t i = 0; i < Neighbours::most; ++i)
      EXPECT_NEAR(search.found[row].all()[i].distance, all[(row * 300) + expected[i]], 1e-5);
  }
}

/// Unrelated vectors in many dimensions form no clusters, and an exact search would compare all pairs.
TEST(tasks, neighbour_search_grows_in_step_with_the_rows_and_still_finds_twins) {
  const auto comparisons_for = [](int64_t count) {
    const Tensor originals = uniform({count / 2, 64}, -1, 1);
    const Tensor vectors = cat({originals, originals + uniform({count / 2, 64}, -0.4, 0.4)});
    const NeighbourSearch search = find_neighbours(vectors, first_rows(count), {});
    int64_t twins = 0;
    for (int64_t row = 0; row < count; ++row)
      twins += search.found[row].all()[0].row == (row + (count / 2)) % count ? 1 : 0;
    EXPECT_GT(twins, count * 98 / 100);
    return search.comparisons;
  };
  EXPECT_LT(comparisons_for(30000), 4 * comparisons_for(10000));
}

/// Each of a row's eight cells would otherwise offer its nearest 17.
TEST(tasks, neighbour_search_passes_over_what_is_farther_than_the_neighbours_so_far) {
  const NeighbourSearch search = find_neighbours(uniform({10000, 4}, 0, 1), first_rows(10000), {});
  EXPECT_LT(search.offers, 10000 * 8 * 17 / 2);
}

TEST(tasks, the_nearest_among_many_points_are_the_true_ones_in_order_and_never_a_nan) {
  const Tensor points = uniform({2100, 5}, 0, 1);
  const Tensor queries = uniform({40, 5}, 0, 1);
  const Tensor expected = call_all<"aten::topk">(call<"aten::cdist">(queries, points, 2.0, 2), 8, 1, false)[0];
  const Nearest found = nearest_among(cat({points, zeros({40, 5}) + double{NAN}}), queries, 8);
  EXPECT_LT(*call<"aten::max">(found.rows).data<int64_t>(), 2100);
  const Tensor errors = call<"aten::abs">(found.squared_distances - (expected * expected));
  EXPECT_LT(*call<"aten::max">(errors).data<float>(), 1e-5);
}

TEST(tasks, neighbours_are_found_among_rows_that_share_a_huge_value) {
  const Tensor originals = uniform({100, 40}, -1, 1);
  const Tensor vectors = cat({cat({originals, originals + 0.01}), zeros({200, 1}) + 1e9}, 1);
  const NeighbourSearch search = find_neighbours(vectors, first_rows(200), {});
  for (int32_t row = 0; row < 200; ++row) EXPECT_EQ(search.found[row].all()[0].row, (row + 100) % 200);
}

TEST(tasks, rows_that_cannot_be_parted_still_get_neighbours) {
  const NeighbourSearch search = find_neighbours(zeros({9000, 1}), first_rows(9000), {});
  EXPECT_EQ(search.found.back().all().size(), Neighbours::most);
}

}  // namespace
}  // namespace sluice
