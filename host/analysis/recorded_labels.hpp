// Samples' labels as signals have recorded them, for a run that has them nowhere else.
#pragma once

#include "run/reader.hpp"

namespace sluice {

/// Once a loop has taken up an edit, the later rows have its label.
enum class WhichRow : uint8_t { first, last };

/// By position in the dataset; "" for a sample without one. Empty if the labels were not recorded.
std::vector<std::string> recorded_labels(const RunReader& run, const std::string& split, WhichRow which);

}  // namespace sluice
