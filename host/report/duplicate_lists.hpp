// Duplicates and outliers as cards to review.
#pragma once

#include "analysis/duplicates.hpp"
#include "report/edit_state.hpp"
#include "report/previews.hpp"

namespace sluice {

/// The DuplicateLists of data.d.ts. It stops when its cards have about `most_bytes`.
Json duplicate_lists(const Catalog& catalog, const EditState& edits, const Duplicates& found, const Previews& previews,
                     size_t most_bytes);

}  // namespace sluice
