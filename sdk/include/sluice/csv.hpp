// CSV as spreadsheets save it: any common separator and line ending, quotes, titles above the header, empty rows.
#pragma once

#include <algorithm>
#include <deque>
#include <tuple>
#include <vector>

#include "text_file.hpp"

namespace sluice {

class CsvReader {
 public:
  static constexpr size_t max_columns = 16384;

  /// Finds the header: the first row, under any separator, that has a cell equal to `known_column` (whatever its case).
  /// If no row has, or none is given, it is the first row. `contents` must outlive the reader. Without
  /// `has_quotes`, a quote is a letter like any other.
  CsvReader(std::string_view contents, std::string file, std::string_view known_column = {}, bool has_quotes = true)
      : contents_(contents), file_(std::move(file)), has_quotes_(has_quotes) {
    const std::string wanted = lower_case(known_column);
    if (wanted.empty() || !find_header(wanted)) find_header({});
    if (header_.empty()) throw BadInput(file_, ": is empty; it needs a header row and then data");
  }

  const std::vector<std::string>& header() const { return header_; }
  char separator() const { return separator_; }
  /// The line on which the last row started, from 1.
  int64_t line() const { return row_line_; }
  std::string place() const { return text(file_, ", line ", row_line_); }
  /// The last row as it is written in the contents, with its line end.
  std::string_view row_text() const { return contents_.substr(row_start_, at_ - row_start_); }

  /// The place of the column called `name`, preferring the same case; -1 if there is none.
  int find(std::string_view name) const {
    auto found = std::ranges::find(header_, name);
    if (found == header_.end()) found = std::ranges::find(header_, lower_case(name), lower_case);
    return found == header_.end() ? -1 : static_cast<int>(found - header_.begin());
  }

  /// The next row that is not empty, valid until the next call. Unquoted cells are trimmed. It may have fewer cells
  /// than the header, but never more.
  bool next(std::vector<std::string_view>& cells) {
    do {
      if (!parse_row(cells)) return false;
      if (has_line_feeds_ && contents_[at_ - 1] == '\r') take_returns_as_text(cells);
    } while (is_blank(cells) && !is_quoted_blank());
    while (cells.size() > header_.size() && cells.back().empty()) cells.pop_back();
    if (cells.size() > header_.size()) {
      throw BadInput(place(), ": has ", cells.size(), " cells, but the header has ", header_.size(),
                     "; put quotes around a cell that contains '", separator_, "'");
    }
    return true;
  }

 private:
  static bool is_blank(const std::vector<std::string_view>& cells) {
    return std::ranges::all_of(cells, &std::string_view::empty);
  }

  /// With one column, `""` is how a row with an empty cell is written.
  bool is_quoted_blank() const { return header_.size() == 1 && row_text().starts_with('"'); }

  /// Some writers leave a text with a carriage return unquoted. Where rows end in line feeds, it is text if that makes
  /// the line one whole row.
  void take_returns_as_text(std::vector<std::string_view>& cells) {
    if (at_ == contents_.size() || contents_[at_] == '\r') return;
    const auto parse_again = [&, start = row_start_, line = row_line_](bool returns_are_text) {
      std::tie(at_, next_line_, returns_are_text_) = std::tuple(start, line, returns_are_text);
      parse_row(cells);
      returns_are_text_ = false;
    };
    try {
      parse_again(true);
      if (cells.size() == header_.size()) return;
    } catch (const BadInput&) {  // NOLINT(bugprone-empty-catch): then it ends the row
    }
    has_line_feeds_ = false;  // or each row of a long stretch would be parsed to the end of that
    parse_again(false);
  }

  bool find_header(const std::string& wanted) {
    constexpr int rows_searched = 50;
    CsvReader best = *this;
    std::string first_error;
    for (const char separator : {',', ';', '\t', '|'}) {
      CsvReader trial = *this;
      trial.separator_ = separator;
      std::vector<std::string_view> cells;
      try {
        for (int row = 0; row < rows_searched && trial.parse_row(cells); ++row) {
          const auto matches = [&](std::string_view cell) { return lower_case(cell) == wanted; };
          if (is_blank(cells) || cells[0].starts_with("sep=")) continue;
          if (!wanted.empty() && std::ranges::none_of(cells, matches)) continue;
          while (cells.back().empty()) cells.pop_back();
          trial.header_.assign(cells.begin(), cells.end());
          trial.has_line_feeds_ = trial.row_text().ends_with('\n');
          break;
        }
      } catch (const BadInput& error) {  // under the wrong separator, quotes may look misplaced
        if (first_error.empty()) first_error = error.what();
      }
      if (trial.header_.size() > best.header_.size()) best = trial;
    }
    if (best.header_.size() <= 1 && wanted.empty() && !first_error.empty()) throw BadInput(first_error);
    *this = best;
    return !header_.empty();
  }

  bool ends_cell(size_t at) const {
    if (at == contents_.size() || contents_[at] == separator_ || contents_[at] == '\n') return true;
    return contents_[at] == '\r' && (!returns_are_text_ || contents_.substr(at).starts_with("\r\n"));
  }

  std::string_view parse_quoted() {
    const size_t begin = ++at_;
    std::string* unescaped = nullptr;
    for (size_t from = begin;; from = ++at_) {
      at_ = contents_.find('"', from);
      if (at_ == std::string_view::npos)
        throw BadInput(place(), ": a quote is never closed; write a quote in a cell as \"\"");
      const std::string_view piece = contents_.substr(from, at_++ - from);
      next_line_ += std::ranges::count(piece, '\n');
      const bool doubled = at_ < contents_.size() && contents_[at_] == '"';
      if (doubled && unescaped == nullptr) unescaped = &unescaped_.emplace_back();
      if (unescaped != nullptr) unescaped->append(piece).append(doubled ? "\"" : "");
      if (doubled) continue;
      while (!ends_cell(at_) && contents_[at_] == ' ') ++at_;
      if (!ends_cell(at_)) throw BadInput(place(), ": text follows a closing quote; write a quote in a cell as \"\"");
      return unescaped != nullptr ? *unescaped : piece;
    }
  }

  /// Moves past whatever ends the cell, and says whether another follows in this row.
  bool take_separator() {
    if (at_ == contents_.size()) return false;
    return contents_[at_++] == separator_;
  }

  bool parse_row(std::vector<std::string_view>& cells) {
    if (at_ >= contents_.size()) return false;
    cells.clear();
    unescaped_.clear();
    row_start_ = at_;
    row_line_ = next_line_++;
    do {
      if (cells.size() == max_columns)
        throw BadInput(place(), ": has more than the limit of ", max_columns, " columns");
      while (at_ < contents_.size() && contents_[at_] == ' ') ++at_;
      if (at_ < contents_.size() && contents_[at_] == '"' && has_quotes_) {
        cells.push_back(parse_quoted());
      } else {
        const size_t begin = at_;
        while (!ends_cell(at_)) ++at_;
        cells.push_back(trimmed(contents_.substr(begin, at_ - begin)));
      }
    } while (take_separator());
    if (at_ < contents_.size() && contents_[at_ - 1] == '\r' && contents_[at_] == '\n') ++at_;
    return true;
  }

  std::string_view contents_;
  std::string file_;
  bool has_quotes_;
  bool has_line_feeds_ = false;
  bool returns_are_text_ = false;
  std::vector<std::string> header_;
  std::deque<std::string> unescaped_;
  char separator_ = ',';
  size_t at_ = 0;
  size_t row_start_ = 0;
  int64_t next_line_ = 1;
  int64_t row_line_ = 0;
};

}  // namespace sluice
