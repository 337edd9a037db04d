#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace sluice {

/// The value that lies nearest to that `share` of the way through them, and the higher of two. There must be one.
template <class Number>
Number quantile_of(std::vector<Number> values, double share) {
  const auto place = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

}  // namespace sluice
