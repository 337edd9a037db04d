// A table in Parquet or Arrow files, of which only a part is in memory at a time. pyarrow unpacks it, in a process of
// its own: see docs/tables.md for why.
#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "arrow_array.hpp"
#include "location.hpp"

namespace sluice::python {
class Helper;
}

namespace tables {

struct ColumnType {
  std::string name;
  /// What the files are that its cells hold, such as "photos" or "sound"; "" for a column of values.
  std::string content;
  /// Of a ClassLabel, whose numbers arrive as these names.
  std::vector<std::string> classes;
  bool is_list = false;
  bool is_number = false;
};

class ArrowTable {
 public:
  explicit ArrowTable(Location location);
  ArrowTable(const ArrowTable&) = delete;
  ArrowTable& operator=(const ArrowTable&) = delete;

  const std::vector<ColumnType>& columns() const { return columns_; }
  int64_t rows() const { return rows_; }

  /// Rows that are read together: some blocks of one file, or a slice of a large block.
  struct Span {
    size_t file = 0;
    int64_t first = 0;  ///< in the table
    int64_t first_in_file = 0;
    int64_t rows = 0;
    int64_t block = 0;  ///< in the file
    int64_t blocks = 0;
    int64_t slice_rows = 0;
    int64_t slice = 0;
  };
  using Arrays = std::vector<std::optional<ArrowArray>>;

  const std::vector<Span>& spans() const { return spans_; }
  /// Has at least the `wanted` columns, until the next call. A column of files has their names, if it has any.
  const Arrays& read(size_t span, const std::vector<bool>& wanted);
  /// Valid until the next call.
  Cells cells(int64_t row);
  /// Frees what has been read, and lets Python go until it is needed again.
  void forget();

  /// The row groups or record batches that have any rows.
  const std::vector<Span>& blocks() const { return blocks_; }
  int64_t packed_bytes(size_t column) const;
  /// Calls `take` with the contents and the name of each file in a block of a column, until it returns false. Either
  /// may be empty. [any thread]
  void read_packed(size_t block, size_t column,
                   const std::function<bool(std::string_view contents, std::string_view name)>& take) const;

 private:
  using Answer = std::shared_ptr<const sluice::python::Answer>;
  Answer ask(nlohmann::json request) const;
  /// For a small table, the cache keeps the answer.
  Answer ask_once(const nlohmann::json& request, const std::string& key) const;
  nlohmann::json request_for(const Span& span, nlohmann::json columns) const;
  void add_file(size_t file, const nlohmann::json& blocks);

  Location location_;
  std::vector<std::string> stamps_;        ///< each file's size and time
  std::vector<std::string> fingerprints_;  ///< of each file, if the table is small
  std::vector<ColumnType> columns_;
  int64_t rows_ = 0;
  std::vector<Span> spans_;
  std::vector<Span> blocks_;
  std::map<size_t, std::vector<int64_t>> packed_bytes_;  ///< by column, then by block

  struct Held {
    size_t span = 0;
    size_t bytes = 0;
    Arrays arrays;
  };
  std::deque<Held> held_;  ///< the latest first
  std::vector<std::string> rooms_;
  mutable std::shared_ptr<sluice::python::Helper> helper_;
};

}  // namespace tables
