#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace sluice {

/// What became of one optimization in a run.
struct OptimizationReport {
  std::string name;
  std::string inactive_because;  ///< "" if its seams are bound
  bool counts_calls = false;
  int64_t taken = 0;
  std::map<std::string, int64_t> passed_on;  ///< by reason

  bool is_bound() const { return inactive_because.empty(); }
  int64_t total_passed_on() const;
  /// "active", or "inactive: why".
  std::string status_at_start() const;
  /// The same once steps have run, when one that took no call counts as inactive too.
  std::string status_in_use() const;
};

}  // namespace sluice
