// How to read a table, and one file of CSV, JSON Lines or Excel as rows of cells.
#pragma once

#include <sluice/csv.hpp>

#include "labels/no_label.hpp"
#include "records.hpp"

namespace tables {

namespace fs = std::filesystem;

struct Source {
  std::string path;  ///< a file, a pattern of shards, or a dataset's folder
  /// The label column, if there is just one. It keeps words such as "none", which elsewhere mean a blank.
  std::string label;
  /// A column by which to find the header among lines of titles.
  std::string known_column;
  std::string encoding;  ///< or "" for UTF-8, unless a byte-order mark says otherwise
  char decimal = 0;      ///< '.', ',' or 0 to infer it
  bool has_quotes = true;
  sluice::IgnoredLabels ignored;
  /// Rows to take in place of a file's.
  std::shared_ptr<const Records> records;
  // Which table of a folder or of a workbook, or "" for the usual one.
  std::string split;
  std::string subset;
  std::string sheet;
  /// Then the split and the sheet may just be those of training, and are not missed where there is only one.
  bool is_predicting = false;
};

enum class Format : uint8_t { csv, json, parquet, arrow, workbook };
/// The extension tells.
Format format_of(const std::string& path);
/// Whether Arrow reads it.
inline bool is_arrow(const std::string& path) {
  return format_of(path) == Format::parquet || format_of(path) == Format::arrow;
}

class TableFile {
 public:
  TableFile(std::string path, const Source& source);
  TableFile(const TableFile&) = delete;
  TableFile& operator=(const TableFile&) = delete;

  const std::vector<std::string>& header() const { return header_; }
  bool has_lists(const std::string& column) const { return lists_.contains(column); }
  bool is_csv() const { return csv_.has_value(); }
  char separator() const { return csv_ ? csv_->separator() : ','; }
  std::string header_place() const { return csv_ ? csv_->place() : path_; }
  const char* line_word() const { return line_word_; }
  const std::string& sheet() const { return sheet_; }
  /// A guess, for reserving memory.
  size_t expected_rows() const;

  /// See Table::take_stray_quotes_as_text.
  bool has_stray_quotes() const;
  void take_quotes_as_text();

  /// Calls `visit(cells, line)` for each of the first `most` rows, with a cell for every column.
  template <class Visit>
  void scan(int64_t most, const Visit& visit) const {
    Cells cells;
    if (!csv_) {
      for (int64_t row = 0; row < std::min(most, records_->rows()); ++row) {
        records_->read(row, cells);
        visit(cells, records_->lines[row]);
      }
      return;
    }
    sluice::CsvReader reader = *csv_;
    for (int64_t row = 0; row < most && next_row(reader, cells); ++row) {
      if (cells.size() < header_.size() || std::ranges::equal(cells, header_)) refuse_row(reader, cells);
      visit(cells, reader.line());
    }
  }

  /// Null for CSV.
  const std::shared_ptr<const Records>& records() const { return records_; }

  /// Frees the rows; expected_rows(), scan() and records() cannot be called again.
  void forget_rows();
  bool has_rows() const { return records_ != nullptr || !contents_.empty(); }

 private:
  bool next_row(sluice::CsvReader& reader, Cells& cells) const;
  [[noreturn]] void refuse_row(const sluice::CsvReader& reader, const Cells& cells) const;

  std::string path_;
  std::string known_column_;
  bool has_quotes_;
  const char* line_word_ = "line";
  std::string sheet_;
  std::string contents_;
  std::optional<sluice::CsvReader> csv_;  ///< at the first row of `contents_`
  std::shared_ptr<const Records> records_;
  std::vector<std::string> header_;
  std::set<std::string> lists_;
};

}  // namespace tables
