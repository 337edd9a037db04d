// A CSV file as columns of numbers or of text.
#pragma once

#include <map>

#include <sluice/csv.hpp>

#include "labels/no_label.hpp"

namespace csv {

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

/// How the user, or the training set, wants columns read. Those not named are inferred.
enum class Reading : uint8_t { number, text, label_text, skip };
using Readings = std::map<std::string, Reading>;

struct Source {
  std::string path;
  /// The label column, which helps to find the header. It keeps words such as "none", which elsewhere mean a blank.
  std::string label;
  std::string encoding;  ///< or "" for the usual rule
  char decimal = 0;      ///< '.', ',' or 0 to infer it
  sluice::IgnoredLabels ignored;
};

class Sheet {
 public:
  explicit Sheet(Source source);

  const Source& source() const { return source_; }
  const std::vector<std::string>& header() const { return start_.header(); }
  /// The header's own spelling of `name`, or "".
  std::string find(const std::string& name) const;
  /// The same, but refuses a name that the header lacks.
  std::string require(const std::string& name) const;

  /// Reads the rows. An ignored label reads as a blank, and has no say in its column's type.
  void parse(const Readings& readings);
  /// Frees the file's text; parse() and spelt_labels() cannot be called again.
  void forget_text();

  /// The label column as text, even if it was read as numbers.
  Column spelt_labels() const;
  const std::vector<int64_t>& ignored_rows() const { return ignored_rows_; }
  /// What `cell` is as a number, with this file's decimal mark.
  std::optional<double> number(std::string_view cell) const;

  const std::vector<Column>& columns() const { return columns_; }
  const Column& column(const std::string& name) const { return columns_.at(start_.find(name)); }
  int64_t rows() const { return std::ssize(lines_); }
  std::string place(int64_t row) const { return sluice::text(source_.path, ", line ", lines_[row]); }

 private:
  struct Tally;
  std::vector<Tally> read_rows(const std::vector<Reading>& readings, int64_t most);
  char infer_decimal(const std::vector<Tally>& tallies) const;

  void refuse_row_of_totals() const;

  Source source_;
  std::string contents_;
  sluice::CsvReader start_;
  int label_;  ///< the label's column, or -1
  char decimal_ = '.';
  /// If the labels were read as numbers and all are whole, their cells, each ended by a zero byte. Others are seldom
  /// classes, so their spelling costs a second reading.
  std::string label_cells_;
  std::vector<int64_t> ignored_rows_;
  std::string last_row_start_;
  std::vector<Column> columns_;
  std::vector<int64_t> lines_;
};

}  // namespace csv
