// What there is to compare a run's samples by: their inputs, read again, and the embeddings that it has recorded.
#pragma once

#include "analysis/duplicates.hpp"
#include "analysis/likeness/vectors.hpp"

namespace sluice {

struct Portrayal {
  std::unique_ptr<Likeness> likeness;  ///< null if there is nothing of this sort
  /// By row: equal for exact copies, and 0 for a sample that is not described.
  std::vector<uint64_t> digests;

  bool has(int64_t row) const { return likeness && digests[row] != 0; }
};

/// Going by what the model was given.
InputKind input_kind_of(const Catalog& catalog);

Portrayal describe_embeddings(const RunReader& run, const std::vector<Duplicates::Sample>& samples);

/// Also takes each sample's label as it is now, and notes the samples that cannot be read.
Portrayal describe_inputs(const Catalog& catalog, const ReopenedData& data, Duplicates& found);

}  // namespace sluice
