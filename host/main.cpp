#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "cli/command_line.hpp"
#include "plugins/host_table.hpp"
#include "plugins/library.hpp"

namespace {

bool may_leave_early = false;

/// LibTorch takes a tenth of a second to unregister its operators, which serves nobody. This is the last of the
/// program's exit handlers, so it passes over only the libraries' own.
void leave_early(int status, void* /*unused*/) {
  if (may_leave_early && std::fflush(nullptr) == 0) _exit(status);
}

}  // namespace

int main(int argc, char** argv) {
  on_exit(leave_early, nullptr);
  sluice::install_host_table();
  const int status = sluice::run_command_line(argc, argv);
  may_leave_early = !sluice::has_loaded_a_users_plugin();  // which may count on its destructor functions
  return status;
}
