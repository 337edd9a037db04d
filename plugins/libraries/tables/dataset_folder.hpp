// A folder with the splits of a dataset, as Hugging Face's `datasets` stores and finds them.
#pragma once

#include "copying/mirror.hpp"
#include "location.hpp"

namespace tables {

/// "train-00001-of-00004.parquet", perhaps with a hash before its extension.
struct ShardName {
  static std::optional<ShardName> of(const fs::path& file);

  std::string start;
  size_t count = 0;
};

struct DatasetFolder {
  /// `wanted_subset` is one of the configs in README.md, or "" for the default.
  DatasetFolder(const fs::path& folder, const std::string& wanted_subset);

  /// The folder's own name for that split, such as "validation" for "val", or "".
  std::string split_called(const std::string& wanted) const;
  std::vector<std::string> split_names() const;

  /// Each one's tables, in order. Empty if the folder has none.
  std::map<std::string, std::vector<fs::path>> splits;
  std::string subset;
  DeclaredClasses classes;
  /// Otherwise all its tables are taken for "train".
  bool names_its_splits = true;
  /// Whether it is surely such a dataset, and not just a folder in which some tables lie.
  bool is_laid_out = true;
};

/// For files that were named one by one: the folder that has their card or other papers, which may be the one above
/// the mirror's root. A copy within a folder with a card is refused.
fs::path home_of(const copying::Mirror& mirror);

/// How many rows each of the original's files has lost.
using Discards = std::map<fs::path, int64_t>;

/// Corrects the counts of rows in the copy's README.md and dataset_infos.json, for every subset that has those files.
void correct_counts(const fs::path& folder, const fs::path& copy, const Discards& discards);

/// For the copy of a folder in which a split of `rows_before` rows has been edited, so that `datasets` takes it as it
/// is.
void update_descriptions(const fs::path& folder, const fs::path& copy, const Location& edited, int64_t rows_before,
                         const Discards& discards);

}  // namespace tables
