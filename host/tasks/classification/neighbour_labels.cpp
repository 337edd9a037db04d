#include "tasks/classification/neighbour_labels.hpp"

#include <cmath>

namespace sluice {
namespace {

/// Each [rows, neighbours], nearest first.
struct Nearest {
  Tensor distances;
  Tensor labels;
};

/// For each of `rows`, the nearest `count` others among the first `searched`. The search is exact.
Nearest nearest_to(const LabelledPoints& all, std::span<const int64_t> rows, int64_t searched, int64_t count) {
  constexpr int64_t most_distances = int64_t{1} << 26U;
  const size_t at_once = std::clamp<int64_t>(most_distances / searched, 1, 1024);
  std::vector<Tensor> distances;
  std::vector<Tensor> labels;
  for (size_t first = 0; first < rows.size(); first += at_once) {
    const std::span block = rows.subspan(first, std::min(at_once, rows.size() - first));
    const Tensor points =
        call<"aten::index_select">(all.points, 0, Tensor::copy_of(block.data(), {std::ssize(block)}, SLUICE_INT64));
    const Tensor to_all = squared_distances(points, all.stretch(0, searched).points);
    for (int64_t i = 0; i < std::ssize(block); ++i) {
      if (block[i] < searched) to_all.data<float>()[(i * searched) + block[i]] = INFINITY;
    }
    const std::vector<Tensor> found = call_all<"aten::topk">(to_all, count, 1, false);
    distances.push_back(call<"aten::sqrt">(found[0]));
    labels.push_back(call<"aten::take">(all.labels, found[1]));
  }
  return {cat(distances), cat(labels)};
}

}  // namespace

Tensor neighbours_vote(const LabelledPoints& all, int64_t first, int64_t count) {
  const int64_t voters = std::min(all.rows(), std::max<int64_t>(400'000'000 / all.rows(), 2048));
  const int64_t votes = std::clamp<int64_t>(voters / all.classes / 4, 5, 32);
  std::vector<int64_t> rows;
  for (int64_t row = first; row < std::min(first + count, all.rows()); ++row) rows.push_back(row);
  return call<"aten::scatter.value_reduce">(zeros({std::ssize(rows), all.classes}), 1,
                                            nearest_to(all, rows, voters, votes).labels,
                                            1.0 / static_cast<double>(votes), named("reduce", "add"));
}

std::optional<ErrorRate> error_rate_among_twins(const LabelledPoints& all, const std::vector<bool>& asked) {
  constexpr int64_t neighbours = 16;
  /// Even the closest pairs are not quite the same, and keep about this part of ordinary neighbours' disagreement.
  constexpr double ordinary_part = 0.15;
  const int64_t most_rows = std::clamp<int64_t>(400'000'000 / all.rows(), 2000, 10'000);
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < all.rows() && std::ssize(rows) < most_rows; ++row) {
    if (asked[row]) rows.push_back(row);
  }
  const int64_t count = std::ssize(rows);
  const int64_t twins = std::min(count / 5, std::max<int64_t>(100, count / 20));
  if (twins < 20) return {};

  const Nearest nearest = nearest_to(all, rows, all.rows(), neighbours);
  const Tensor reaches = mean(call<"aten::slice.Tensor">(nearest.distances, 1, neighbours / 2), 1);
  const Tensor closeness = (call<"aten::select.int">(nearest.distances, 1, 0) + 1e-3) / (reaches + 1e-3);
  const Tensor own = call<"aten::take">(all.labels, Tensor::copy_of(rows));
  const Tensor differs =
      to(call<"aten::ne.Tensor">(call<"aten::select.int">(nearest.labels, 1, 0), own), SLUICE_FLOAT32);
  const Tensor closest = call_all<"aten::topk">(closeness, twins, 0, false)[1];
  const double among_twins = number_in(mean(call<"aten::take">(differs, closest), 0));
  const double ordinary = number_in(mean(differs, 0));
  // Two labels agree if both are right.
  const auto rate_at = [&](double differing) {
    return 1 - std::sqrt(1 - std::clamp((differing - (ordinary_part * ordinary)) / (1 - ordinary_part), 0.0, 1.0));
  };
  const double pairs = static_cast<double>(twins) / 2;
  const double standard_error = std::sqrt(((among_twins * (1 - among_twins)) + (1 / pairs)) / pairs);
  return ErrorRate{rate_at(among_twins), rate_at(among_twins + (2 * standard_error)) - rate_at(among_twins)};
}

}  // namespace sluice
