// Duplicates and outliers as cards to review.
#pragma once

#include "analysis/duplicates.hpp"
#include "report/previews.hpp"

namespace sluice {

/// The DuplicateLists of data.d.ts. It stops when its cards have about `most_bytes`.
Json duplicate_lists(const RunReader& run, const Duplicates& found, const Previews& previews, size_t most_bytes);

}  // namespace sluice
