// A table as columns of numbers or of text.
#pragma once

#include <map>

#include "labels/spellings.hpp"
#include "table.hpp"

namespace tables {

inline constexpr size_t max_categories = 10000;

/// How many cells there are of some kind, and the first of them.
struct Sighting {
  int64_t count = 0;
  int64_t row = 0;
  std::string cell;

  void note(int64_t at, std::string_view seen) {
    if (count++ == 0) std::tie(row, cell) = std::pair(at, seen);
  }
};

struct Column {
  std::string name;
  bool is_text = false;
  /// A number, or for text its place in `words`; NaN for a blank.
  std::vector<double> values;
  std::vector<std::string> words;
  /// In a column of numbers, the cells that are neither a number nor blank. Their values are NaN.
  Sighting misfits;
};

/// For each word of a text column, how many rows have it.
std::vector<int64_t> rows_of_words(const Column& column);
int64_t first_row_of_word(const Column& column, size_t word);

/// How the user, or the training set, wants columns read. Those not named are inferred.
enum class Reading : uint8_t { number, text, label_text, skip };
using Readings = std::map<std::string, Reading>;

class Sheet {
 public:
  explicit Sheet(Source source);

  const Source& source() const { return source_; }
  const std::vector<std::string>& header() const { return table_.header(); }
  int position(const std::string& name) const { return table_.find(name); }
  bool has_lists(const std::string& name) const { return type(name).is_list; }
  /// See ColumnType.
  const std::vector<std::string>& declared_classes(const std::string& name) const { return type(name).classes; }
  const std::string& content(const std::string& name) const { return type(name).content; }
  /// Those that hold such files.
  std::vector<std::string> columns_of(std::string_view content) const;
  /// The header's own spelling of `name`, or "".
  std::string find(const std::string& name) const;
  /// The same, but refuses a name that the header lacks.
  std::string require(const std::string& name) const;
  /// Says that the header lacks `name`, and what it has.
  std::string lacking(const std::string& name) const;

  /// Reads the rows. An ignored label reads as a blank, and has no say in its column's type.
  void parse(const Readings& readings);
  /// For a parse that only counts the rows.
  Readings skipping_all() const;
  /// Makes that the label column, after a parse without readings. Pointers to columns stay valid.
  void take_as_label(const std::string& name);
  /// Frees the file's text; parse() and spelt_labels() cannot be called again.
  void forget_text();
  /// A row as it is written, valid until the next call. The first call after forget_text() reads the file again.
  Cells cells(int64_t row);
  /// Calls `visit` for each row in turn, with a cell for every column, though only those `named` need be filled in. It
  /// is faster than cells(), and makes no copy. It cannot be called after forget_text().
  void scan(const std::vector<std::string>& named, const std::function<void(int64_t row, const Cells&)>& visit) const;
  /// Turns a column of text into one of numbers, with the value `of_word[i]` for its word i.
  void make_numbers(const std::string& name, std::span<const double> of_word);

  /// The label column as text, even if it was read as numbers.
  Column spelt_labels() const;
  const std::vector<int64_t>& ignored_rows() const { return ignored_rows_; }
  /// What `cell` is as a number, with this file's decimal mark.
  std::optional<double> number(std::string_view cell) const;
  /// The values of `numbers`, which has a part of each word of `column`. Where the file's other columns leave the
  /// decimal mark open, these tell it.
  std::vector<double> numbers_for_words(const Column& column, const Cells& numbers) const;
  char decimal() const { return decimal_; }
  /// The mark that its numbers show or its separator suggests, or 0.
  char likely_decimal() const { return is_decimal_known_ ? decimal_ : table_.separator() == ';' ? ',' : '\0'; }

  const std::vector<Column>& columns() const { return columns_; }
  const Column& column(const std::string& name) const { return columns_.at(position(name)); }
  int64_t rows() const { return std::ssize(lines_); }
  std::string place(int64_t row) const { return table_.place(lines_[row]); }

  const Location& location() const { return table_.location(); }
  /// Among those of the location.
  size_t file_of(int64_t row) const { return Table::file_of(lines_[row]); }
  int64_t first_row_of(size_t file) const {
    return std::ranges::lower_bound(lines_, file, {}, Table::file_of) - lines_.begin();
  }
  /// The name of a workbook's sheet, or "".
  std::string worksheet() const { return table_.sheet(); }
  /// Null unless it is Parquet or Arrow.
  const ArrowTable* arrow() const { return table_.arrow(); }

 private:
  struct Tally;
  const ColumnType& type(const std::string& name) const;
  /// Takes the numbers of Arrow's `columns` as they are, and not by way of their spelling.
  void read_numbers(const std::vector<bool>& columns, std::vector<Tally>& tallies);
  /// Whether labels that were read as numbers are lists, as "3,12" may be.
  bool has_number_lists(const std::vector<Tally>& tallies) const;
  std::vector<Tally> read_rows(const std::vector<Reading>& readings, int64_t most);
  void parse_rows(const Readings& readings);
  /// 0 if no cell tells, and it makes no difference that a reader would doubt.
  char infer_decimal(const std::vector<Tally>& tallies) const;

  void refuse_row_of_totals() const;

  Source source_;
  Table table_;
  std::shared_ptr<const Records> written_;  ///< once cells() has been called
  int label_;                               ///< the label's column, or -1
  char decimal_ = '.';
  bool is_decimal_known_ = false;
  /// If the labels were read as numbers and all are whole or may be lists, their cells, each ended by a zero byte.
  /// Others are seldom classes, so their spelling costs a second reading.
  std::string label_cells_;
  std::vector<int64_t> ignored_rows_;
  std::string last_row_start_;
  std::vector<Column> columns_;
  std::vector<int64_t> lines_;
};

}  // namespace tables
