// For datasets with one class for each sample, which fill in `classes`, `labels` and `unlabelled`.
#pragma once

#include <sluice/data.hpp>

namespace sluice {

/// The entry in `labels` of a sample that has no class.
inline constexpr int64_t no_class = -1;

inline std::span<const std::byte> class_identity(const Dataset& dataset, int64_t index) {
  if (dataset.labels.empty() || dataset.labels[index] == no_class) return {};
  return std::as_bytes(std::span(dataset.classes[dataset.labels[index]]));
}

inline void mark_unlabelled(Dataset& dataset, int64_t index) {
  dataset.unlabelled.resize(dataset.count);
  dataset.unlabelled[index] = 1;
}

inline bool is_unlabelled(const Dataset& dataset, int64_t index) {
  return !dataset.unlabelled.empty() && dataset.unlabelled[index] != 0;
}

/// Whether so few samples share a class that the labels are more likely ids, amounts or free text.
inline bool classes_hardly_repeat(const Dataset& dataset) {
  constexpr int64_t few = 20;
  if (std::ssize(dataset.classes) <= few) return false;
  std::vector<bool> is_used(dataset.classes.size());
  int64_t labelled = 0;
  for (const int64_t label : dataset.labels) {
    if (label == no_class) continue;
    is_used[label] = true;
    ++labelled;
  }
  const int64_t used = std::count(is_used.begin(), is_used.end(), true);
  return used > few && 2 * used > labelled;
}

/// If no sample has a label, prediction does without them, and anything else is refused.
inline void require_a_label(Dataset& dataset, const sluice_run& run) {
  if (std::ranges::count(dataset.unlabelled, 1) < dataset.count) return;
  if (run.predicting == 0)
    throw BadInput(R"("ignore_label" covers every label; name fewer there, or use labelled data)");
  dataset.task = SLUICE_UNLABELLED;
  dataset.classes.clear();
  dataset.labels.clear();
  dataset.unlabelled.clear();
}

}  // namespace sluice
