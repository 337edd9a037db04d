// Samples as points, so that each label can be predicted from the other samples'.
#pragma once

#include "tasks/ranking.hpp"

namespace sluice {

/// Says by a sample's position in its dataset whether its label is known.
using HasLabel = std::function<bool(int64_t)>;

struct EmbeddedSamples {
  Tensor points;                 ///< float32 [rows, width], normalized
  std::vector<int64_t> indices;  ///< each row's position in its dataset
  /// The rows of the split that is judged come first. After them, a training set's help to judge a validation set.
  int64_t judged;
  bool is_table;  ///< the samples are rows of measurements, and not something that a person looks at or reads

  int64_t rows() const { return std::ssize(indices); }
  /// What `own` gives for each judged row's index, then what `training` gives for each other's.
  template <class Of>
  auto for_each_row(const Of& own, const Of& training) const {
    std::vector<typename Of::value_type> found;
    found.reserve(indices.size());
    for (int64_t row = 0; row < rows(); ++row) found.push_back((row < judged ? own : training)[indices[row]]);
    return found;
  }
};

/// Nothing if too few samples have both a label and an embedding.
std::optional<EmbeddedSamples> embedded_samples(const Evidence& evidence, const HasLabel& own,
                                                const HasLabel& training);

/// Puts positions in a random order, so that any stretch is a fair sample. Leaving one out does not move the others.
void shuffle_steadily(std::vector<int64_t>& indices);

/// Whether a run's samples are a table's rows, going by their inputs' shape alone.
bool has_table_inputs(const Evidence& evidence);

}  // namespace sluice
