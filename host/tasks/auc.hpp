#pragma once

#include <vector>

namespace sluice {

/// The area under the ROC curve, with ties counted half. `is_positive` holds 0 or 1. NaN unless both occur.
double area_under_curve(const std::vector<float>& scores, const std::vector<float>& is_positive);

}  // namespace sluice
