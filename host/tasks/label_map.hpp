// From one dataset's own labels to the run's.
#pragma once

#include <sluice/data.hpp>

namespace sluice {

struct LabelMap {
  /// In `numbers`, for a class that the training set lacks.
  static constexpr int64_t unknown = -1;

  std::vector<std::string> own_classes;
  /// For each of those: the run's number for it, SLUICE_NO_LABEL or `unknown`.
  std::vector<int64_t> numbers;
  int64_t run_class_count = 0;
  /// Values of a regression that stand for no label.
  std::vector<float> ignored_values;

  /// Refuses a class that is out of range or unknown.
  int64_t number_of(int64_t own) const;
  /// In the sample's memory. Parts of a sample, unlike a whole one, may come as SLUICE_NO_LABEL.
  const int64_t* numbers_of_parts(const sluice_sample& sample, const int64_t* own, int64_t count) const;
};

}  // namespace sluice
