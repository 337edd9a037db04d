#pragma once

#include <sluice/batch.hpp>

#include "curation/edits.hpp"
#include "data/data.hpp"

namespace sluice {

/// Reads `indices`, applies the user's edits, and stacks the samples on the CPU.
Batch collate(const Data& data, const Split& split, std::span<const int64_t> indices, int64_t epoch,
              const Curation& curation, Arena& arena);

}  // namespace sluice
