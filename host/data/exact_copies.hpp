// Which samples of a dataset have the very same input.
#pragma once

#include "data/source.hpp"
#include "ranks/ranks.hpp"

namespace sluice {

/// Waits for the other ranks the first time that it is called. It is empty for a command that has only one.
using JoinRanks = std::function<Ranks&(Device device)>;

/// For each sample of a fitted source, the first one with the same input, whatever their labels. Photos are compared
/// by their files' bytes. Empty if no sample is a copy of another. The ranks share the reading of shards.
std::vector<int64_t> find_exact_copies(const Source& source, const sluice_run& run, const JoinRanks& join);

}  // namespace sluice
