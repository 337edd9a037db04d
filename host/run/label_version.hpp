// Which labels a split has after edits, so that figures can say what they were measured on.
#pragma once

#include "data/catalog.hpp"
#include "files/json.hpp"
#include "tasks/curation.hpp"
#include "tasks/figures.hpp"

namespace sluice {

/// `changed_at` is that of the fingerprint of the split's dataset.
LabelVersion label_version(const Curation& curation, const SplitCatalog& split,
                           const std::map<int64_t, int64_t>& changed_at = {});

/// "the dataset's own labels", or such as "edited labels (3 relabelled, 1 discarded)".
std::string describe(const LabelVersion& labels);

Json as_json(const LabelVersion& labels);
/// From the object that holds some figures. Runs that say nothing had no edits.
LabelVersion validation_labels_in(const Json& stored);

}  // namespace sluice
