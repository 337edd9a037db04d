// How many labels are wrong because people, like the model, find some samples hard. docs/ranking.md has the estimate.
#pragma once

#include "tasks/classification/predictions.hpp"
#include "tasks/noise/noise_model.hpp"

namespace sluice {

/// Means over the samples, under a noise model.
struct ExpectedErrors {
  double slips = 0;      ///< the share of labels that are slips
  double ambiguity = 0;  ///< the share of samples whose true class the features would get wrong
};

/// The share of all labels: a part of the ambiguity, going by how often near twins have different labels.
/// `choices` are those of the first rows of `predictions`.
double errors_on_hard_cases(const ClassPredictions& predictions, const Choices& choices, const NoiseModel& model,
                            const ExpectedErrors& expected, int64_t classes);

}  // namespace sluice
