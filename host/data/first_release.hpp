// Runs that 1.0 began have no fingerprint, only a hash of labels and the training set's learnt state.
#pragma once

#include "data/fingerprint.hpp"

namespace sluice {

/// Compares a dataset that has been reopened with the run's fingerprint of it, which this brings up to date, or makes.
DataChanges find_changes(const Source& source, const Catalog& catalog, const std::string& dataset,
                         Fingerprints& fingerprints);

/// Whether the training set, opened and fitted afresh, learns what it did when the run began.
bool fits_as_it_did(const PluginChoice& training, const sluice_run& run, const Catalog& catalog);

}  // namespace sluice
