// sluice validate. The plugin is only ever loaded in a child process, so that a crash or a hang can be reported.
#pragma once

#include "files/durable.hpp"

namespace sluice {

struct ValidateRequest {
  fs::path library;
  std::vector<std::string> settings;
  fs::path config;
  double timeout = 30;
  fs::path child_folder;  ///< set in the child, which works and reports there
};

/// Returns 0 if every check that could run has passed, else 1.
int validate(const ValidateRequest& request);

}  // namespace sluice
