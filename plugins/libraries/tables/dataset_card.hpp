// The YAML at the head of a Hugging Face dataset's README.md.
#pragma once

#include <functional>

#include "location.hpp"

namespace tables {

/// What it says of one subset, which it calls a config. All is empty where it says nothing.
struct DatasetCard {
  std::string subset;
  std::string data_dir;
  std::map<std::string, std::vector<std::string>> patterns;  ///< by split
  DeclaredClasses classes;
};

bool has_card(const fs::path& folder);

/// `subset` is "" for the default one.
DatasetCard read_card(const fs::path& folder, const std::string& subset);

/// How many rows a split has lost. `is_only` says that no other subset is described.
using RowsGone = std::function<int64_t(const std::string& subset, bool is_only, const std::string& split)>;

/// `datasets` refuses a split that has not as many rows as the card says.
void correct_card(const fs::path& folder, const fs::path& copy, const RowsGone& rows_gone);

}  // namespace tables
