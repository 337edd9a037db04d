// Where to cut a batch that is sorted by length.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace grouping {

/// The ends of the groups that cost least, if each costs its padded size and `group_cost` more. `lengths` ascend.
/// No group has only one sample, for which a model may have another graph.
inline std::vector<int64_t> cheapest_ends(const std::vector<int64_t>& lengths, int64_t group_cost) {
  struct Cut {
    int64_t place;
    int64_t cost;  ///< of all before it
    size_t previous;
  };
  std::vector<Cut> cuts{{0, 0, 0}};
  for (int64_t end = 1; end <= std::ssize(lengths); ++end) {
    const int64_t left = std::ssize(lengths) - end;
    // A cut among equal lengths gains nothing, unless it gives a lone sample a partner.
    const bool is_among_equals = left > 1 && end > 1 && lengths[end - 2] == lengths[end + 1];
    if (left > 0 && (end == 1 || left == 1 || is_among_equals)) continue;
    Cut best{end, INT64_MAX, 0};
    for (size_t from = 0; from < cuts.size(); ++from) {
      const int64_t cost = cuts[from].cost + ((end - cuts[from].place) * lengths[end - 1]) + group_cost;
      if (cost < best.cost && (from == 0 || end - cuts[from].place > 1)) best = {end, cost, from};
    }
    cuts.push_back(best);
  }
  std::vector<int64_t> ends;
  for (size_t cut = cuts.size() - 1; cut > 0; cut = cuts[cut].previous) ends.push_back(cuts[cut].place);
  std::ranges::reverse(ends);
  return ends;
}

/// Cuts each group of more than `most` samples into nearly equal ones.
inline std::vector<int64_t> limited(const std::vector<int64_t>& ends, int64_t most) {
  std::vector<int64_t> finer;
  for (const int64_t end : ends) {
    const int64_t first = finer.empty() ? 0 : finer.back();
    const int64_t parts = (end - first + most - 1) / most;
    for (int64_t part = 1; part <= parts; ++part) finer.push_back(first + ((end - first) * part / parts));
  }
  return finer;
}

}  // namespace grouping
