#pragma once

#include "data/reopened.hpp"
#include "run/reader.hpp"

namespace sluice {

/// Opens a run's data as its config describes it. Data that has gone is no error: the result says why it is empty.
ReopenedData reopen_data(const RunReader& run, const std::vector<fs::path>& plugin_folders);
/// The same for a run of photos, which then come at their own size wherever the dataset would resize them. Any other
/// run's data is not opened.
ReopenedData reopen_photos(const RunReader& run, const std::vector<fs::path>& plugin_folders);

}  // namespace sluice
