// sluice serve
#pragma once

#include "files/durable.hpp"

namespace sluice {

struct ServeRequest {
  std::vector<fs::path> runs;
  int port = 0;
  bool is_read_only = false;
  bool waits = false;  ///< for a folder that holds no run yet
  std::vector<fs::path> plugin_folders;
};

/// Until the process is ended. It holds nothing that would be lost with it.
[[noreturn]] void serve(const ServeRequest& request);

}  // namespace sluice
