#pragma once

namespace sluice {

/// Returns the exit status: 0 done, 2 bad input, 1 a failure while running, 128 + N stopped by signal N.
int run_command_line(int argc, char** argv);

}  // namespace sluice
