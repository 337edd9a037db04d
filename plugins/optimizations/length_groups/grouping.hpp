// Where to cut a batch that is sorted by length.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace grouping {

/// The ends of the groups that cost least, if each costs its padded size and `group_cost` more. `lengths` ascend.
inline std::vector<int64_t> cheapest_ends(const std::vector<int64_t>& lengths, int64_t group_cost) {
  struct Cut {
    int64_t place;
    int64_t cost;  ///< of all before it
    size_t previous;
  };
  std::vector<Cut> cuts{{0, 0, 0}};
  for (int64_t end = 1; end <= std::ssize(lengths); ++end) {
    if (end < std::ssize(lengths) && lengths[end] == lengths[end - 1]) continue;
    Cut best{end, INT64_MAX, 0};
    for (size_t from = 0; from < cuts.size(); ++from) {
      const int64_t cost = cuts[from].cost + ((end - cuts[from].place) * lengths[end - 1]) + group_cost;
      if (cost < best.cost) best = {end, cost, from};
    }
    cuts.push_back(best);
  }
  std::vector<int64_t> ends;
  for (size_t cut = cuts.size() - 1; cut > 0; cut = cuts[cut].previous) ends.push_back(cuts[cut].place);
  std::ranges::reverse(ends);
  return ends;
}

}  // namespace grouping
