#include "tasks/classification/predictions.hpp"

#include "tasks/noise/matrices.hpp"

namespace sluice {
namespace {

/// By more than two standard errors.
bool model_does_better(const ClassHistories& histories, const KernelRidge& ridge, int64_t count) {
  return histories.unseen_accuracy > ridge.accuracy(count) + (1 / std::sqrt(static_cast<double>(count)));
}

}  // namespace

HasLabel has_recorded_label(const ClassHistories& histories) {
  return [&labels = histories.last_labels](int64_t index) { return index < std::ssize(labels) && labels[index] >= 0; };
}

Tensor ClassPredictions::votes(int64_t first, int64_t count) const {
  const int64_t voters = std::clamp<int64_t>(neighbours.rows().size(0) / targets.width / 4, 5, NearestNeighbours::most);
  return neighbours.vote(targets, voters, first, count);
}

std::optional<ClassPredictions> predict_from_embeddings(const Evidence& evidence, const ClassHistories& histories) {
  const ClassHistories training = evidence.training ? read_class_histories(*evidence.training) : ClassHistories();
  const std::optional<EmbeddedSamples> samples =
      embedded_samples(evidence, has_recorded_label(histories), has_recorded_label(training));
  if (!samples) return {};
  const std::vector<int32_t> labels = samples->for_each_row(histories.last_labels, training.last_labels);
  const RidgeTargets targets{to(Tensor::copy_of(labels), SLUICE_INT64), evidence.labelling.class_count()};
  const KernelRidge ridge = KernelRidge::best_for(*samples, targets);
  if (model_does_better(histories, ridge, std::min(samples->judged, block_rows(targets.width)))) return {};
  return ClassPredictions{samples->indices, samples->judged, targets, ridge, NearestNeighbours(samples->points),
                          samples->is_table};
}

}  // namespace sluice
