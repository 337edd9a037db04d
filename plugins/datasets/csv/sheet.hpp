// A CSV file as columns of numbers or of text.
#pragma once

#include <map>

#include <sluice/csv.hpp>

namespace csv {

struct Column {
  std::string name;
  bool is_text = false;
  /// A number, or for text its place in `words`; NaN for a blank.
  std::vector<double> values;
  std::vector<std::string> words;
};

/// How the user, or the training set, wants columns read. Those not named are inferred.
enum class Reading : uint8_t { number, text, label_text, skip };
using Readings = std::map<std::string, Reading>;

class Sheet {
 public:
  /// `decimal` is '.', ',' or 0 to infer it. `known_column` helps to find the header.
  Sheet(std::string path, const std::string& known_column, char decimal);

  const std::vector<std::string>& header() const { return start_.header(); }
  /// The header's own spelling of `name`, or "".
  std::string find(const std::string& name) const;
  /// The same, but refuses a name that the header lacks.
  std::string require(const std::string& name) const;

  /// Reads the rows. `label` keeps words such as "none", which elsewhere mean a blank.
  void parse(const Readings& readings, const std::string& label);
  /// Frees the file's text; parse() cannot be called again.
  void forget_text() { contents_ = std::string(); }

  const std::vector<Column>& columns() const { return columns_; }
  const Column& column(const std::string& name) const { return columns_.at(start_.find(name)); }
  int64_t rows() const { return std::ssize(lines_); }
  std::string place(int64_t row) const { return sluice::text(path_, ", line ", lines_[row]); }

 private:
  struct Tally;
  std::vector<Tally> read_rows(const std::vector<Reading>& readings, char decimal, int64_t most);
  char infer_decimal(const std::vector<Tally>& tallies) const;

  void refuse_row_of_totals() const;

  std::string path_;
  std::string contents_;
  sluice::CsvReader start_;
  char decimal_;
  std::string last_row_start_;
  std::vector<Column> columns_;
  std::vector<int64_t> lines_;
};

}  // namespace csv
