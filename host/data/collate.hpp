#pragma once

#include <atomic>

#include "data/data.hpp"

namespace sluice {

/// Reads `indices`, applies the user's edits, and stacks the samples on the CPU. Counts those skipped in `unreadable`.
Batch collate(const Data& data, const Split& split, std::span<const int64_t> indices, int64_t epoch,
              const Curation& curation, Arena& arena, std::atomic<int64_t>& unreadable);

}  // namespace sluice
