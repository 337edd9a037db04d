#pragma once

#include "run/reader.hpp"
#include "tasks/embeddings.hpp"

namespace sluice {

/// Each sample's latest embedding, whatever edits say of it. Empty if the run has none of that split. All splits of a
/// run share one space. It is narrowed by a random projection until they fit in 1 GiB together, but not below 256
/// values.
std::optional<Embeddings> read_embeddings(const RunReader& run, const std::string& split);

}  // namespace sluice
