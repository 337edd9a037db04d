// Which samples of a dataset have the very same input.
#pragma once

#include "data/source.hpp"

namespace sluice {

/// For each sample of a fitted source, the first one with the same input, whatever their labels. Photos are compared
/// by their files' bytes. Empty if no sample is a copy of another.
std::vector<int64_t> find_exact_copies(const Source& source);

}  // namespace sluice
