// Edits that were written elsewhere, perhaps for an earlier state of the data, and how they find their samples.
#pragma once

#include "run/reader.hpp"

namespace sluice {

struct WrittenEdit {
  Edit edit;  ///< as cells of CSV
  std::string place;
  std::optional<SampleKey> key;
  bool is_from_a_run = false;  ///< so that a position in it is one of that run's
};

/// The output of `sluice suspects` with verdicts filled in will do.
std::vector<WrittenEdit> read_edits_file(const fs::path& file, const Catalog& catalog);
std::vector<WrittenEdit> edits_of_run(const RunReader& run);

struct DataToEdit {
  const Catalog& catalog;
  /// It is called only if an edit has a key.
  std::function<SampleKeys()> keys;
  /// A sample's label in the data itself, if that is known.
  std::function<std::optional<std::string>(const std::string& split, int64_t index)> label;
  /// No other run's positions are taken for its own.
  bool is_of_a_new_run = false;
  Curations earlier;
};

/// The edits in the run's own spelling, less those that the data has overtaken. One bad edit refuses them all.
std::vector<Edit> carry_over(const std::vector<WrittenEdit>& written, DataToEdit data);

}  // namespace sluice
