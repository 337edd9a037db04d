// Which rows of a batch show whether the cache gives what the model would.
#pragma once

#include <functional>
#include <set>

#include "rows.hpp"

namespace frozen {

/// Whether the model gives the same for these rows with the cache and without.
using Agrees = std::function<bool(const std::vector<int64_t>& rows)>;

/// `sorted` has the batch's rows by length. Beside the longest, the shortest has all its padding.
inline bool passes_quick_check(const std::vector<int64_t>& sorted, const Agrees& agrees_on) {
  return agrees_on(sorted.size() == 1 ? sorted : std::vector{sorted.front(), sorted.back()});
}

/// Beside the shortest, some others have no padding, as they likely had when they were kept.
inline bool passes_check(const sluice_batch& batch, const std::vector<int64_t>& sorted, const Agrees& agrees_on) {
  if (!passes_quick_check(sorted, agrees_on)) return false;
  if (sorted.size() == 1) return true;
  for (const size_t place : std::set{sorted.size() / 2, sorted.size() * 3 / 4, sorted.size() - 2}) {
    bool agrees = true;  // even if the model takes nothing so short
    if (place > 0) sluice::guard([&] { agrees = agrees_on({sorted.front(), sorted[place]}); });
    if (!agrees || width_of(batch) == 0) return agrees;
  }
  return true;
}

}  // namespace frozen
