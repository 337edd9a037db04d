// Training on labels of mean 0 and deviation 1, while users see their own units.
#pragma once

#include "tasks/objective.hpp"

namespace sluice {

/// The number of samples, then the sum of each of a label's values, and then of its square.
std::vector<double> sum_moments(const Tensor& targets);
std::unique_ptr<Objective> make_standardized_objective(const LossChoice& choice);

}  // namespace sluice
