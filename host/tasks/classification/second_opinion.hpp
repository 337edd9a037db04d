// Judges each label by the other samples' labels and embeddings. Memorizing cannot spoil that.
#pragma once

#include "tasks/classification/history.hpp"

namespace sluice {

struct SecondOpinion {
  std::vector<Shares> shares;  ///< by position in the dataset
  std::optional<ErrorRate> among_twins;
};

/// Nothing if the run has too few embeddings. A validation set is judged with the help of the training set.
std::optional<SecondOpinion> judge_by_embeddings(const Evidence& evidence, const ClassHistories& histories);

}  // namespace sluice
