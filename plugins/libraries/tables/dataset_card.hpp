// The YAML at the head of a Hugging Face dataset's README.md.
#pragma once

#include "location.hpp"

namespace tables {

/// What it says of one subset, which it calls a config. All is empty where it says nothing.
struct DatasetCard {
  std::string subset;
  std::string data_dir;
  std::map<std::string, std::vector<std::string>> patterns;  ///< by split
  DeclaredClasses classes;
};

/// `subset` is "" for the default one.
DatasetCard read_card(const fs::path& folder, const std::string& subset);

/// `datasets` refuses a split that has not as many rows as the card says.
void correct_card(const fs::path& folder, const Location& edited, int64_t rows);

}  // namespace tables
