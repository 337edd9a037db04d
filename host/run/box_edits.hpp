// The edits that only boxes take: relabel, move, add and dismiss.
#pragma once

#include "run/edits.hpp"

namespace sluice {

bool is_box_edit(const Edit& edit);

/// The box that `name` stands for among those that were added to the sample.
std::optional<int64_t> find_added_box(const Curation& curation, const SplitCatalog& split, int64_t sample,
                                      const std::string& name);

/// Applies `edit`, whose action is in lower case, from `step` on. Returns its value in the run's own spelling.
std::string edit_box(const Edit& edit, int64_t sample, std::optional<int64_t> instance, const Labelling& labelling,
                     Curation& curation, int64_t step);

}  // namespace sluice
