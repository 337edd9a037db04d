#pragma once

#include <sluice/tensor.hpp>

namespace sluice {

/// What the signal `embedding` has recorded of one split: a row for each sample that it has seen.
struct Embeddings {
  std::vector<int64_t> indices;  ///< positions in the dataset, ascending
  Tensor values;                 ///< float32 [rows, width], contiguous and finite; neither centred nor normalized
};

}  // namespace sluice
