// Amounts in a column that was read as text, such as "31.4 mg" or "<5".
#pragma once

#include <set>

#include "sheet.hpp"

namespace tables {

class Amounts {
 public:
  Amounts(const Sheet& sheet, const Column& column);

  /// From now on, takes for blanks the words that say so, such as "Unknown", and those in `also`.
  void pass_over_blanks(const std::set<std::string>& also);
  /// The words without digits, if they are so few and rare among many amounts that they can only stand for none.
  std::set<std::string> stray_words() const;

  /// Whether each value is a bare number, or it has many and each is a number in one and the same unit.
  bool have_one_unit() const;
  /// Whether it has few values, which repeat, as "0", "1", "2" and "3+" do.
  bool are_categories() const;
  /// Whether `values(unit())` has a number for nine of ten cells that are not blank.
  bool are_nearly_all() const;
  /// Whether so many of its values are amounts that categories would be a doubtful reading.
  bool are_many() const;
  /// The one that most of its amounts have, or "".
  std::string unit() const;

  /// For each of the column's words its number, or NaN if it is none in `unit`. A bare number is taken to be in that
  /// unit, and "<5" is 5.
  std::vector<double> values(const std::string& unit) const;
  /// Refuses a cell that is not exactly a number, either bare or in `unit`. `fix` goes on from "correct it".
  void refuse_others(const std::string& unit, std::string_view fix) const;
  /// Names a cell that keeps the column from being plain numbers.
  [[noreturn]] void refuse(std::string_view fix) const;

 private:
  struct Word {
    std::string_view number;  ///< "" if it is no amount
    std::string unit;
    bool is_bound = false;
    bool is_blank = false;

    bool is_in(const std::string& wanted) const { return !number.empty() && (unit.empty() || unit == wanted); }
  };
  static Word split(std::string_view cell);

  const Sheet& sheet_;
  const Column& column_;
  std::vector<Word> words_;
};

}  // namespace tables
