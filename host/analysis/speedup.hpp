// Whether timed trials show a difference.
#pragma once

#include <string>
#include <vector>

namespace sluice {

double median_of(std::vector<double> times);

/// Such as "1.25x faster". A difference counts only if the two ranges do not overlap, and it is not tiny.
std::string describe_speedup(const std::vector<double>& times, const std::vector<double>& baseline);

}  // namespace sluice
