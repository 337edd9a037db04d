// What is predicted of each sample's class, without its own label.
#pragma once

#include "tasks/classification/history.hpp"
#include "tasks/noise/nearest_neighbours.hpp"

namespace sluice {

struct ClassPredictions {
  /// Each row's position in its dataset, in a random order. The first `judged` are of the split that is judged.
  std::vector<int64_t> indices;
  int64_t judged;
  RidgeTargets targets;  ///< the labels
  KernelRidge ridge;
  NearestNeighbours neighbours;
  bool is_table;
  /// Up to two more kinds of evidence, each [rows, classes], such as what the words beside a word say of it.
  std::vector<Tensor> context{};
  /// Otherwise the verdicts count only slips, and the caller knows better how many more labels are wrong.
  bool counts_hard_cases = true;

  /// [up to count, classes]: each class's share among the nearest other samples.
  Tensor votes(int64_t first, int64_t count) const;
};

HasLabel has_recorded_label(const ClassHistories& histories);

/// From the other samples' embeddings and labels. Nothing if there are too few, or if the model does better without
/// having trained on a sample.
std::optional<ClassPredictions> predict_from_embeddings(const Evidence& evidence, const ClassHistories& histories);

}  // namespace sluice
