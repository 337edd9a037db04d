#include "tasks/classification/predictions.hpp"

#include "tasks/noise/matrices.hpp"

namespace sluice {
namespace {

HasLabel has_recorded_label(const ClassHistories& histories) {
  return [&labels = histories.last_labels](int64_t index) { return index < std::ssize(labels) && labels[index] >= 0; };
}

/// By more than two standard errors.
bool model_does_better(const ClassHistories& histories, const KernelRidge& ridge, const RidgeTargets& targets,
                       int64_t judged) {
  const int64_t count = std::min(judged, block_rows(targets.width));
  const Tensor is_right = equal_to(argmax(ridge.leave_one_out(0, count), 1), rows_of(targets.values, 0, count));
  const double accuracy = number_in(sum(is_right)) / static_cast<double>(count);
  return histories.unseen_accuracy > accuracy + (1 / std::sqrt(static_cast<double>(count)));
}

}  // namespace

std::optional<ClassPredictions> predict_from_embeddings(const Evidence& evidence, const ClassHistories& histories) {
  const ClassHistories training = evidence.training ? read_class_histories(*evidence.training) : ClassHistories();
  const std::optional<EmbeddedSamples> samples =
      embedded_samples(evidence, has_recorded_label(histories), has_recorded_label(training));
  if (!samples) return {};
  const std::vector<int32_t> labels = samples->for_each_row(histories.last_labels, training.last_labels);
  const RidgeTargets targets{to(Tensor::copy_of(labels), SLUICE_INT64), evidence.labelling.class_count()};
  const KernelRidge ridge = KernelRidge::best_for(*samples, targets);
  if (model_does_better(histories, ridge, targets, samples->judged)) return {};

  const auto neighbours = std::make_shared<const NearestNeighbours>(samples->points);
  const int64_t voters =
      std::clamp<int64_t>(neighbours->rows().size(0) / targets.width / 4, 5, NearestNeighbours::most);
  const auto scores = [=](int64_t first, int64_t count) {
    return std::array{ridge.leave_one_out(first, count), neighbours->vote(targets, voters, first, count)};
  };
  return ClassPredictions{samples->indices, samples->judged, labels, scores, samples->is_table, neighbours};
}

}  // namespace sluice
