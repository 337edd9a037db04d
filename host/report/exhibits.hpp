// What a suspect looks like: a small picture with its masks drawn in, or a table's row.
#pragma once

#include "analysis/suspects.hpp"
#include "data/source.hpp"

namespace sluice {

class Exhibits {
 public:
  /// Opens the run's training set again, without its transforms. Throws if that has gone or changed.
  Exhibits(const RunFolder& folder, const Catalog& catalog, const std::vector<fs::path>& plugin_folders);

  /// An object with "picture", a data URL, or else "fields"; and with "value" for a regression's label.
  Json show(const Suspect& suspect) const;

 private:
  Config config_;
  sluice_run run_;
  Source source_;
};

}  // namespace sluice
