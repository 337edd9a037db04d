// The rows of one table, whatever its format and however many files it has.
#pragma once

#include "arrow_table.hpp"

namespace tables {

class Table {
 public:
  explicit Table(const Source& source);

  const Location& location() const { return location_; }
  const std::vector<std::string>& header() const { return header_; }
  /// The place of the column called `name`, preferring the same case; -1 if there is none.
  int find(std::string_view name) const;
  /// Only Parquet and Arrow declare more than its classes and whether it has lists.
  const ColumnType& type(size_t column) const { return types_.at(column); }
  /// Null unless it is Parquet or Arrow.
  ArrowTable* arrow() const { return arrow_.get(); }
  /// Of the first file. "" unless it is a workbook.
  std::string sheet() const { return arrow_ ? "" : files_[0].sheet(); }
  bool is_csv() const { return !arrow_ && files_[0].is_csv(); }
  char separator() const { return arrow_ ? ',' : files_[0].separator(); }
  std::string header_place() const { return arrow_ ? location_.files[0] : files_[0].header_place(); }

  /// A line says which file a row is in, and where.
  static size_t file_of(int64_t line) { return line / lines_in_a_file; }
  std::string place(int64_t line) const;

  /// A guess, for reserving memory.
  size_t expected_rows() const;
  /// Many programs write tables without quoting, and then a text may begin with a quote. If that would swallow rows,
  /// while without quoting each line is a whole row, the table is read so from now on. Returns whether that is news.
  bool take_stray_quotes_as_text();

  /// Calls `visit(cells, line)` for each of the first `most` rows, with a cell for every column. Those that are not
  /// `wanted` may be empty.
  template <class Visit>
  void scan(int64_t most, const std::vector<bool>& wanted, const Visit& visit) const {
    if (arrow_) return scan_arrow(most, wanted, visit);
    Cells ordered;
    std::vector<std::string> rooms(numbered_.size());
    for (size_t file = 0; file < files_.size() && most > 0; ++file) {
      const std::vector<int>& places = places_[file];
      files_[file].scan(most, [&](Cells& cells, int64_t line) {
        --most;
        ordered.resize(places.size());
        for (size_t i = 0; i < places.size(); ++i) ordered[i] = places[i] < 0 ? "" : cells[places[i]];
        Cells& row = places.empty() ? cells : ordered;
        if (!rooms.empty()) name_classes(row, line_in(file, line), rooms);
        visit(row, line_in(file, line));
      });
    }
  }

  /// Of a table that is not Arrow's.
  std::shared_ptr<const Records> records() const;

  /// Frees the rows. Unless the table is Arrow's, expected_rows(), scan() and records() cannot be called again.
  void forget_rows();
  bool has_rows() const { return arrow_ || files_[0].has_rows(); }

 private:
  static constexpr int64_t lines_in_a_file = int64_t{1} << 40U;
  static int64_t line_in(size_t file, int64_t line) { return (static_cast<int64_t>(file) * lines_in_a_file) + line; }

  template <class Visit>
  void scan_arrow(int64_t most, const std::vector<bool>& wanted, const Visit& visit) const {
    std::vector<size_t> columns;
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i]) columns.push_back(i);
    }
    std::vector<std::string> rooms(wanted.size());
    Cells cells(wanted.size());
    for (size_t number = 0; number < arrow_->spans().size() && arrow_->spans()[number].first < most; ++number) {
      const ArrowTable::Span& span = arrow_->spans()[number];
      const ArrowTable::Arrays& arrays = arrow_->read(number, wanted);
      for (int64_t row = 0; row < std::min(span.rows, most - span.first); ++row) {
        for (const size_t i : columns) cells[i] = arrays[i]->cell(row, rooms[i]);
        visit(cells, line_in(span.file, span.first_in_file + row + 1));
      }
    }
  }

  void join_headers();
  /// Gives the classes that the dataset's card declares to those columns of text files that have their numbers.
  void declare_classes();
  /// Puts names in place of those numbers. `rooms` keeps the text of each such column.
  void name_classes(Cells& cells, int64_t line, std::vector<std::string>& rooms) const;

  Location location_;
  std::unique_ptr<ArrowTable> arrow_;
  std::deque<TableFile> files_;  ///< otherwise
  /// For each file, where it has each column, or -1. Empty if it has them as the header does.
  std::vector<std::vector<int>> places_;
  std::vector<std::string> header_;
  std::vector<ColumnType> types_;
  std::vector<size_t> numbered_;  ///< the columns for name_classes
};

}  // namespace tables
