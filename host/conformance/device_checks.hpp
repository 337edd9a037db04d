// The checks of `sluice doctor`: short runs on one device, compared with each other and with the CPU's.
#pragma once

#include <functional>

#include "files/scratch.hpp"
#include "plugins/registry.hpp"

namespace sluice {

struct Finding {
  std::string check;
  bool passed = false;
  std::string detail;
};

/// Each run is a process of its own, so that a crash is one more finding.
class DeviceChecks {
 public:
  using Report = std::function<void(const Finding&)>;

  explicit DeviceChecks(const std::vector<fs::path>& plugin_folders);
  void check(const std::string& device, const Report& report) const;

 private:
  /// Throws with the run's last words if it fails.
  fs::path train(const std::string& device, const std::string& name, std::vector<std::string> arguments = {}) const;
  std::string check_resume(const std::string& device, const fs::path& whole,
                           const std::vector<std::string>& flags) const;
  void check_optimizations(const std::string& device, const fs::path& plain, const Report& report) const;

  Registry registry_;
  ScratchFolder scratch_;
};

}  // namespace sluice
