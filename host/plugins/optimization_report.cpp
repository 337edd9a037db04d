#include "plugins/optimization_report.hpp"

#include "terminal/messages.hpp"

namespace sluice {

int64_t OptimizationReport::total_passed_on() const {
  int64_t total = 0;
  for (const auto& [reason, calls] : passed_on) total += calls;
  return total;
}

std::string OptimizationReport::status_at_start() const {
  return is_bound() ? "active" : "inactive: " + inactive_because;
}

std::string OptimizationReport::status_in_use() const {
  if (!is_bound() || !counts_calls || taken > 0) return status_at_start();
  if (passed_on.empty()) return "inactive: this run made no call that it could take";
  std::vector<std::string> reasons;
  reasons.reserve(passed_on.size());
  for (const auto& [reason, calls] : passed_on) reasons.push_back(reason);
  return text("inactive: it passed on every call (", joined(reasons, "; "), ')');
}

}  // namespace sluice
