// Which of a table's columns are inputs, and how the text in some of them becomes numbers.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <sluice/plugin.hpp>

#include "dates.hpp"

namespace csv {

/// Under the options "dates" and "numeric".
class Conversions {
 public:
  Conversions(const sluice::Context& context, const tables::Sheet& sheet);

  /// The columns that the user has called numbers. They must be read as text.
  const std::set<std::string>& numeric() const { return numeric_; }
  /// For training. Makes numbers of the text column `name` if it holds dates or amounts, and refuses what is doubtful.
  /// `is_mostly_numbers` says that only a few other cells make it text.
  void learn(tables::Sheet& sheet, const std::string& name, bool is_mostly_numbers);
  void save(nlohmann::json& learnt) const;

  /// For any other set: load what training saved, read as text each column that it converts(), and then apply().
  void load(const nlohmann::json& learnt);
  /// For a column that held only numbers in training, and has words here.
  void expect_numbers(const std::string& name) { units_.try_emplace(name); }
  bool converts(const std::string& name) const { return orders_.contains(name) || units_.contains(name); }
  void apply(tables::Sheet& sheet) const;

 private:
  DateOrder asked_order_;
  std::set<std::string> numeric_;
  std::map<std::string, DateOrder> orders_;
  std::map<std::string, int> first_years_;
  std::map<std::string, std::string> units_;
  std::map<std::string, std::set<std::string>> stray_words_;
};

/// Whether the text column holds dates or amounts, be they clear or doubtful.
bool may_hold_numbers(const tables::Sheet& sheet, const tables::Column& column);

/// Those of `columns` to learn from, in their order. Ids, rows' numbers and names are left out, unless `readings` has
/// them. Refuses a column that may or may not be an input.
std::vector<const tables::Column*> choose_inputs(tables::Sheet& sheet, std::vector<const tables::Column*> columns,
                                                 const tables::Readings& readings, Conversions& conversions);

}  // namespace csv
