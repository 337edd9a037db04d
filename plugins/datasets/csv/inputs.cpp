#include "inputs.hpp"

#include <nlohmann/json.hpp>

#include "tables/amounts.hpp"
#include "tables/identifiers.hpp"

namespace csv {
namespace {

using sluice::BadInput;
using tables::Identifier;

constexpr const char* misfit_fix =
    R"(, or list the column in "numeric" (where "<5" counts as 5, and other such cells as blank), "categorical" or "ignore")";
/// Where "numeric" would blank much of the column.
constexpr const char* mixture_fix = R"(, or list the column in "categorical" or "ignore")";

DateOrder asked_date_order(const sluice::Context& context) {
  if (!context.has("dates")) return DateOrder::unknown;
  if (context.string("dates") == "year_first") return DateOrder::year_first;
  return context.string("dates") == "day_first" ? DateOrder::day_first : DateOrder::month_first;
}

size_t filled_cells(const tables::Column& column) {
  return std::ranges::count_if(column.values, [](double value) { return !std::isnan(value); });
}

/// Several words each, or as many bytes in a script without spaces, and too varied to be categories. People's names and
/// addresses have a few words too, but they stand among other columns.
bool holds_sentences(const tables::Column& column, bool is_alone) {
  const size_t count = column.words.size();
  if (count <= 4 || (count <= 1000 && 2 * count <= filled_cells(column))) return false;
  size_t spaces = 0;
  size_t bytes = 0;
  for (const std::string& word : column.words) {
    spaces += std::ranges::count(word, ' ');
    bytes += word.size();
  }
  const bool has_wide_letters = std::ranges::any_of(column.words[0], [](uint8_t byte) { return byte >= 0xe0; });
  return spaces >= (is_alone ? 2 : 4) * count || (has_wide_letters && bytes >= 40 * count);
}

/// A category that hardly ever comes again tells nothing about a new row.
bool holds_names(const tables::Column& column) {
  return column.words.size() > 20 && 10 * column.words.size() > 9 * filled_cells(column);
}

void leave_out(const tables::Column& column, const char* reason) {
  sluice::info("leaving out the column \"", column.name, "\", which ", reason, "; list it in \"",
               column.is_text ? "categorical" : "numeric", "\" to learn from it");
}

/// `is_alone` says that there is nothing else to learn from, so that its numbers can only be meant as an input.
bool is_identifier(const tables::Sheet& sheet, const tables::Column& column, bool is_alone) {
  const Identifier kind = identifier_in(sheet, column);
  if (kind == Identifier::none || (is_alone && (kind == Identifier::row_number || kind == Identifier::rising_number)))
    return false;
  if (kind == Identifier::doubtful_id || kind == Identifier::rising_number) {
    throw BadInput(
        sheet.source().path, ": the column \"", column.name,
        R"(" looks like an id, which could give the label away; list it in "ignore", or to learn from it, in )",
        column.is_text ? "" : R"("numeric" or )", R"("categorical")");
  }
  leave_out(column, kind == Identifier::id ? "is an id" : "numbers the rows");
  return true;
}

/// Reads again, as text, those of `columns` that have other cells among their numbers, and returns their names.
std::set<std::string> read_mixed_as_text(tables::Sheet& sheet, std::vector<const tables::Column*>& columns,
                                         tables::Readings readings) {
  std::vector<std::string> names;
  std::set<std::string> mixed;
  for (const tables::Column* column : columns) {
    names.push_back(column->name);
    if (column->misfits.count > 0 && readings.emplace(column->name, tables::Reading::text).second)
      mixed.insert(column->name);
  }
  if (mixed.empty()) return mixed;
  sheet.parse(readings);
  std::ranges::transform(names, columns.begin(), [&](const std::string& name) { return &sheet.column(name); });
  return mixed;
}

}  // namespace

Conversions::Conversions(const sluice::Context& context, const tables::Sheet& sheet)
    : asked_order_(asked_date_order(context)) {
  for (const std::string& name : context.strings("numeric")) numeric_.insert(sheet.require(name));
}

void Conversions::learn(tables::Sheet& sheet, const std::string& name, bool is_mostly_numbers) {
  const bool is_numeric = numeric_.contains(name);
  if (const std::optional<DateStyle> style = take_dates(sheet, name, asked_order_, is_numeric)) {
    orders_[name] = style->order;
    if (style->first_year != usual_first_year) first_years_[name] = style->first_year;
    return;
  }
  tables::Amounts amounts(sheet, sheet.column(name));
  const std::set<std::string> strays = is_numeric ? std::set<std::string>() : amounts.stray_words();
  amounts.pass_over_blanks(strays);
  if (!is_numeric && !amounts.have_one_unit()) {
    if (amounts.are_many() || (is_mostly_numbers && !amounts.are_categories()))
      amounts.refuse(amounts.are_nearly_all() ? misfit_fix : mixture_fix);
    return;
  }
  const std::string& unit = units_[name] = amounts.unit();
  const std::vector<double> values = amounts.values(unit);
  if (std::ranges::all_of(values, [](double value) { return std::isnan(value); })) {
    throw BadInput(sheet.source().path, ": the column \"", name,
                   R"(" has no numbers in one unit; correct it, or remove it from "numeric")");
  }
  if (!unit.empty()) sluice::info("taking the amounts in \"", name, "\" as numbers, in ", unit);
  const auto blank = std::ranges::find_if(values, [](double value) { return std::isnan(value); });
  if (!is_numeric && blank != values.end()) {
    sluice::info("taking cells such as \"", sheet.column(name).words[blank - values.begin()], "\" in \"", name,
                 "\" as blank");
  }
  if (!strays.empty()) stray_words_[name] = strays;
  sheet.make_numbers(name, values);
}

void Conversions::save(nlohmann::json& learnt) const {
  if (!orders_.empty()) learnt["dates"] = orders_;
  if (!first_years_.empty()) learnt["first_years"] = first_years_;
  if (!units_.empty()) learnt["units"] = units_;
  if (!stray_words_.empty()) learnt["stray_words"] = stray_words_;
  if (!numeric_.empty()) learnt["numeric"] = numeric_;
}

void Conversions::load(const nlohmann::json& learnt) {
  orders_ = learnt.value("dates", orders_);
  first_years_ = learnt.value("first_years", first_years_);
  units_ = learnt.value("units", units_);
  stray_words_ = learnt.value("stray_words", stray_words_);
  // A later file may have words in a column that held only numbers in training.
  for (const nlohmann::json& feature : learnt.at("features")) {
    const std::string name = feature.at("name");
    if (numeric_.contains(name) && feature.at("is_text") == false && !orders_.contains(name)) units_.try_emplace(name);
  }
  numeric_.merge(learnt.value("numeric", std::set<std::string>()));
}

void Conversions::apply(tables::Sheet& sheet) const {
  for (const auto& [name, order] : orders_) {
    const DateStyle style{asked_order_ == DateOrder::unknown ? order : asked_order_,
                          first_years_.contains(name) ? first_years_.at(name) : usual_first_year};
    require_dates(sheet, name, style, numeric_.contains(name));
  }
  for (const auto& [name, unit] : units_) {
    tables::Amounts amounts(sheet, sheet.column(name));
    amounts.pass_over_blanks(stray_words_.contains(name) ? stray_words_.at(name) : std::set<std::string>());
    if (!numeric_.contains(name)) amounts.refuse_others(unit, ", since the column held numbers in training");
    sheet.make_numbers(name, amounts.values(unit));
  }
}

bool may_hold_numbers(const tables::Sheet& sheet, const tables::Column& column) {
  return holds_dates(column) || tables::Amounts(sheet, column).are_many();
}

std::vector<const tables::Column*> choose_inputs(tables::Sheet& sheet, std::vector<const tables::Column*> columns,
                                                 const tables::Readings& readings, Conversions& conversions) {
  const auto is_listed = [&](const tables::Column* column) { return readings.contains(column->name); };
  const bool is_alone = std::ranges::count_if(columns, [&](const tables::Column* column) {
                          return is_listed(column) || identifier_in(sheet, *column) != Identifier::id;
                        }) == 1;
  std::erase_if(columns, [&](const tables::Column* column) {
    return !is_listed(column) && is_identifier(sheet, *column, is_alone);
  });
  const std::set<std::string> mixed = read_mixed_as_text(sheet, columns, readings);
  std::erase_if(columns, [&](const tables::Column* column) {
    if (conversions.numeric().contains(column->name)) conversions.learn(sheet, column->name, false);
    if (is_listed(column)) return false;
    if (column->is_text) conversions.learn(sheet, column->name, mixed.contains(column->name));
    if (!column->is_text) return false;
    if (holds_sentences(*column, is_alone)) {
      throw BadInput(sheet.source().path, ": the column \"", column->name,
                     R"(" looks like free text; to learn from its words, use the dataset {"plugin": "text", "text": ")",
                     column->name, R"("} with a "pretrained" model; otherwise list it in "ignore" or "categorical")");
    }
    if (!holds_names(*column)) return false;
    leave_out(*column, "differs in nearly every row");
    return true;
  });
  return columns;
}

}  // namespace csv
