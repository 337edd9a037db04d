// One file of CSV or JSON written again with edits, and every other byte as it was.
#pragma once

#include <nlohmann/json.hpp>

#include "sheet.hpp"

namespace tables {

/// The edits of one file of a table, with rows counted in that file.
struct FileEdits {
  struct Cell {
    /// A file of the table and a row in it, whose cell is copied. See NewCell.
    std::optional<std::pair<std::string, int64_t>> like;
    nlohmann::json value;
  };

  const Sheet* sheet = nullptr;
  int64_t rows = 0;
  std::set<int64_t> discarded;
  std::map<int64_t, std::map<std::string, Cell>> cells;
};

void copy_text_file(const std::string& path, const FileEdits& edits, const fs::path& output);

}  // namespace tables
