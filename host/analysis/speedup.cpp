#include "analysis/speedup.hpp"

#include <algorithm>
#include <cmath>

#include "terminal/messages.hpp"

namespace sluice {

double median_of(std::vector<double> times) {
  std::ranges::sort(times);
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

std::string describe_speedup(const std::vector<double>& times, const std::vector<double>& baseline) {
  constexpr size_t least_trials = 3;
  constexpr double least_difference = 0.02;
  if (times.size() < least_trials) return "too few rounds";
  const double speedup = median_of(baseline) / median_of(times);
  const bool apart =
      std::ranges::max(times) < std::ranges::min(baseline) || std::ranges::min(times) > std::ranges::max(baseline);
  if (!apart || std::abs(speedup - 1) < least_difference) return "within noise";
  return speedup > 1 ? fixed(speedup, 2) + "x faster" : fixed(1 / speedup, 2) + "x slower";
}

}  // namespace sluice
