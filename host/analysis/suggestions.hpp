// Edits that follow what the analysis has found, for accepting in bulk.
#pragma once

#include "run/reader.hpp"

namespace sluice {

/// The label that the ranking suggests, as `relabel` takes it. Nothing if it has none, or the label is that already.
std::optional<std::string> suggested_label(const Ranking& ranking, const Suspect& suspect, const Labelling& labelling);

/// Relabels the flagged samples of `split` whose suggestion is likelier right than their label, up to the `most` that
/// are most suspect. Refuses a run that suggests nothing.
std::vector<Edit> accept_suggestions(const RunReader& run, const std::string& split, int64_t most);

}  // namespace sluice
