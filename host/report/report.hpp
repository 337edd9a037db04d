#pragma once

#include "files/durable.hpp"

namespace sluice {

/// Writes report.html into the run's folder.
void write_report(const fs::path& run, const std::vector<fs::path>& plugin_folders);

}  // namespace sluice
