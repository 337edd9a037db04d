#include "report/report.hpp"
#include "cli/commands.hpp"
namespace sluice { void write_report(const fs::path&, const std::vector<fs::path>&){} void list_suspects(const fs::path&, const std::string&, bool){} }
