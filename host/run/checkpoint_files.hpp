// Checkpoints: everything that shapes a run's future, in one checksummed safetensors file.
#pragma once

#include "files/safetensors.hpp"
#include "run/folder.hpp"
#include "run/position.hpp"

namespace sluice {

struct Checkpoint {
  Position position;
  NamedTensors tensors;
};

/// Then removes all but the newest `keep`.
void write_checkpoint(const RunFolder& folder, const Checkpoint& checkpoint, int64_t keep);
Checkpoint read_checkpoint(const fs::path& file);

struct ResumePoint {
  fs::path checkpoint;  ///< "" to start from the first step
  RowCounts kept_rows;
};

/// The newest point up to which both a checkpoint and the rows are whole. What is damaged, and the checkpoints that
/// depend on it, are reported and set aside. Only for the folder's writer.
ResumePoint recover(const RunFolder& folder);

}  // namespace sluice
