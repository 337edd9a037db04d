#pragma once

#include "analysis/duplicates.hpp"
#include "analysis/quality.hpp"

namespace sluice {

/// Writes report.html into the run's folder.
void write_report(const fs::path& run, const std::vector<fs::path>& plugin_folders);
/// For a caller that has searched for duplicates and poor photos already.
void write_report(const fs::path& run, Duplicates duplicates, Quality quality,
                  const std::vector<fs::path>& plugin_folders);

}  // namespace sluice
