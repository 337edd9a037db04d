// The numbers behind the report's charts. Their size does not grow with the run's.
#pragma once

#include "analysis/suspects.hpp"

namespace sluice {

/// [step, mean loss] for a few hundred stretches of the run.
Json loss_curve(const StoreReader& store);
/// [step, accuracy] for each epoch of training.
Json accuracy_curve(const StoreReader& store);
/// Labels against predictions in the last epoch, of validation if there is one. Null without `classification`.
Json confusion_matrix(const StoreReader& store, const Catalog& catalog);
/// [variability, confidence, label, flagged] in thousandths, for an even share of the samples.
Json data_map(const std::vector<Suspect>& suspects, const SampleHistories& histories);
/// For each suspect, the mean of `column` in a few dozen stretches of epochs.
Json trails(const StoreReader& store, const std::vector<Suspect>& suspects, const char* column, int64_t epochs);

/// With four significant digits, which keeps the page small.
Json rounded(double value);

}  // namespace sluice
