// What is predicted of each sample's class, without its own label.
#pragma once

#include "tasks/classification/history.hpp"
#include "tasks/noise/nearest_neighbours.hpp"

namespace sluice {

struct ClassPredictions {
  /// The ridge regression's scores and the neighbours' votes, each [up to count, classes].
  using Scores = std::array<Tensor, 2>;

  /// Each row's position in its dataset, in a random order. The first `judged` are of the split that is judged.
  std::vector<int64_t> indices;
  int64_t judged;
  std::vector<int32_t> labels;
  std::function<Scores(int64_t first, int64_t count)> scores;
  bool is_table;
  std::shared_ptr<const NearestNeighbours> neighbours;
};

/// From the other samples' embeddings and labels. Nothing if there are too few, or if the model does better without
/// having trained on a sample.
std::optional<ClassPredictions> predict_from_embeddings(const Evidence& evidence, const ClassHistories& histories);

}  // namespace sluice
