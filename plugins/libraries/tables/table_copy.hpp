// A table's files written again, with some rows left out and some cells changed.
#pragma once

#include <nlohmann/json.hpp>

#include "copying/mirror.hpp"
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

struct TableEdits {
  const Sheet* sheet;
  const sluice::Cleaning* cleaning;  ///< gives the folder and the discarded rows, and is told the copy's "path"
  NewCells cells;
};

/// Writes each table as it is stored: its file, its shards, or the whole folder that it is a split of. `also` are the
/// folders of any other files that the caller will put into the copy.
copying::Mirror write_tables(std::span<const TableEdits> tables, std::vector<fs::path> also = {});

/// All of write_copy for a dataset that is just its table.
void write_table_copy(const Sheet& sheet, const sluice::Cleaning& cleaning, const NewCells& cells);

/// The files or folders beside these tables that hold the dataset's other splits.
std::set<fs::path> unused_splits(std::span<const TableEdits> tables);

/// All of write_splits: write_tables, with the unused splits and the dataset's papers as they are.
copying::Mirror write_table_splits(std::span<const TableEdits> tables, std::vector<fs::path> also = {});

}  // namespace tables
