#pragma once

#include "analysis/duplicates.hpp"

namespace sluice {

/// Writes report.html into the run's folder.
void write_report(const fs::path& run, const std::vector<fs::path>& plugin_folders);
/// For a caller that has searched for duplicates already.
void write_report(const fs::path& run, Duplicates duplicates, const std::vector<fs::path>& plugin_folders);

}  // namespace sluice
