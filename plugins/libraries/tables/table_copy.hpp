// A table's file written again, with some rows left out and some cells changed.
#pragma once

#include <nlohmann/json.hpp>

#include "sheet.hpp"

namespace tables {

struct NewCell {
  /// A row that already has the value in this column. Its cell is copied, which keeps the file's spelling and type.
  std::optional<int64_t> like_row;
  /// Otherwise: a string, a number or a list.
  nlohmann::json value;
};

/// By row, then by the header's spelling of the column.
using NewCells = std::map<int64_t, std::map<std::string, NewCell>>;

void write_table_copy(const Sheet& sheet, const std::set<int64_t>& discarded, const NewCells& cells,
                      const std::filesystem::path& file);

}  // namespace tables
