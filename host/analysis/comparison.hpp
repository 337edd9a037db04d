// Whether two runs had the same results.
#pragma once

#include "run/folder.hpp"

namespace sluice {

struct Comparison {
  /// The weights and every recorded row, bit for bit.
  bool identical = false;
  /// The distance between the two sets of weights, as a part of the first's norm. NaN if either is not finite.
  double weight_difference = 0;
};

Comparison compare_runs(const RunFolder& first, const RunFolder& second);

}  // namespace sluice
