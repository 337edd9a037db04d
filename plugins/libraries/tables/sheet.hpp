// A table as columns of numbers or of text.
#pragma once

#include <map>

#include "labels/spellings.hpp"
#include "source.hpp"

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
  const std::vector<std::string>& header() const { return file_.header(); }
  int position(const std::string& name) const { return file_.find(name); }
  bool has_lists(const std::string& name) const { return file_.has_lists(name); }
  /// The header's own spelling of `name`, or "".
  std::string find(const std::string& name) const;
  /// The same, but refuses a name that the header lacks.
  std::string require(const std::string& name) const;
  /// Says that the header lacks `name`, and what it has.
  std::string lacking(const std::string& name) const;

  /// Reads the rows. An ignored label reads as a blank, and has no say in its column's type.
  void parse(const Readings& readings);
  /// Frees the file's text; parse() and spelt_labels() cannot be called again.
  void forget_text();
  /// A row as it is written. The first call after forget_text() reads the file again.
  Cells cells(int64_t row);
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

  const std::vector<Column>& columns() const { return columns_; }
  const Column& column(const std::string& name) const { return columns_.at(position(name)); }
  int64_t rows() const { return std::ssize(lines_); }
  std::string place(int64_t row) const { return file_.place(lines_[row]); }

 private:
  struct Tally;
  std::vector<Tally> read_rows(const std::vector<Reading>& readings, int64_t most);
  void parse_rows(const Readings& readings);
  /// 0 if no cell tells, and it makes no difference that a reader would doubt.
  char infer_decimal(const std::vector<Tally>& tallies) const;

  void refuse_row_of_totals() const;

  Source source_;
  TableFile file_;
  std::shared_ptr<const Records> written_;  ///< once cells() has been called
  int label_;                               ///< the label's column, or -1
  char decimal_ = '.';
  bool is_decimal_known_ = false;
  /// If the labels were read as numbers and all are whole, their cells, each ended by a zero byte. Others are seldom
  /// classes, so their spelling costs a second reading.
  std::string label_cells_;
  std::vector<int64_t> ignored_rows_;
  std::string last_row_start_;
  std::vector<Column> columns_;
  std::vector<int64_t> lines_;
};

}  // namespace tables
