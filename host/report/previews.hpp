// What a suspect looks like: a small picture with its masks drawn in, or a table's row.
#pragma once

#include "config/config.hpp"
#include "run/reader.hpp"

namespace sluice {

class Previews {
 public:
  /// Opens the run's training set again, without its transforms. Throws if that has gone.
  Previews(const RunReader& run, const std::vector<fs::path>& plugin_folders);

  /// An object with "picture", a data URL, or "fields", or both; and with "value" where the task shows a label so.
  /// Throws for a sample that is not as the run saw it.
  Json show(const Suspect& suspect) const;
  /// How the training set has changed since the run, or "".
  const std::string& changes() const { return changes_; }

 private:
  const Task& task_;
  Config config_;
  sluice_run run_;
  std::unique_ptr<Source> source_;
  std::set<int64_t> changed_;
  std::string changes_;
};

}  // namespace sluice
