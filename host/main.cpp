#include "cli/command_line.hpp"
#include "plugins/host_table.hpp"

int main(int argc, char** argv) {
  sluice::install_host_table();
  return sluice::run_command_line(argc, argv);
}
