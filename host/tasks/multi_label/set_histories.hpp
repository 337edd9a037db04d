// What a run has recorded of samples with several labels.
#pragma once

#include "tasks/ranking.hpp"

namespace sluice {

/// By position in the dataset, and then by class.
struct SetHistories {
  int64_t classes = 0;
  std::vector<uint8_t> given;           ///< as last recorded, whatever has been edited since
  std::vector<bool> is_recorded;        ///< of each sample
  std::vector<float> probability_sums;  ///< weighted by how little the model had memorized
  std::vector<float> weights;           ///< of each sample
  std::vector<int32_t> rows;            ///< likewise, since its labels last changed
  double recall = 0;  ///< the share of the given classes that the model has predicted in its last epoch
};

/// Without samples if the run did not record `classification`.
SetHistories read_set_histories(const Evidence& evidence);

}  // namespace sluice
