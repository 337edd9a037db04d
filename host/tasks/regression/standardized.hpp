// Training on labels of mean 0 and deviation 1, while users see their own units.
#pragma once

#include "tasks/objective.hpp"

namespace sluice {

/// Each has a float for each of a label's values, on the CPU.
struct LabelScale {
  Tensor mean;
  Tensor deviation;

  /// From the result of sum_moments.
  static LabelScale of(const std::vector<double>& sums);
  /// From Objective::notes_on_weights, which is also a weights file's metadata. Empty for weights that predict in the
  /// label's own units.
  static std::optional<LabelScale> in(const std::map<std::string, std::string>& notes, const Labelling& labelling);
};

/// So many labels give the mean to within 3% of a deviation.
constexpr int64_t samples_for_scale = 1024;

/// The number of samples, then the sum of each of a label's values, and then of its square.
std::vector<double> sum_moments(const Tensor& targets);
/// The same after wild values have been pulled in, so that a typing slip, which edits may yet correct, does not set the
/// scale of a whole run.
std::vector<double> sum_winsorized_moments(const Tensor& targets);
std::unique_ptr<Objective> make_standardized_objective(const LossChoice& choice);
/// To predict with weights that have learnt labels of that scale.
std::unique_ptr<Objective> make_standardized_objective(const LabelScale& scale, const Labelling& labelling,
                                                       Device device);

}  // namespace sluice
