#include "identifiers.hpp"

#include <unordered_set>

#include "numbers.hpp"

namespace tables {
namespace {

/// With fewer rows or values, a pattern may be chance.
constexpr size_t least_for_a_pattern = 20;

/// "customerID", "Customer id" and "CUSTOMER_ID" all give "customer" and "id".
std::vector<std::string> words_of_name(const std::string& name) {
  std::vector<std::string> words;
  char last = ' ';
  for (const char letter : name) {
    const bool is_upper = letter >= 'A' && letter <= 'Z';
    if (sluice::spelling::is_letter(letter)) {
      if (!sluice::spelling::is_letter(last) || (is_upper && last >= 'a' && last <= 'z')) words.emplace_back();
      words.back() += sluice::lower_case({&letter, 1});
    }
    last = letter;
  }
  return words;
}

/// Whatever its values are. pandas, Arrow and readr give such names to an index that had none.
bool is_always_an_id(const std::string& name) {
  static const std::set<std::string> names{"id",     "idx",      "uuid",    "guid", "rowid",
                                           "row_id", "rownames", "level_0", "...1"};
  const std::string lower = sluice::lower_case(name);
  return names.contains(lower) || lower == "unnamed: 0" || lower.starts_with("unnamed: 0.") ||
         lower.starts_with("__index_level_");
}

/// Times and measures may count up too, and are inputs all the same.
bool is_a_measure(const std::vector<std::string>& words) {
  static const std::set<std::string> measures{
      "t",      "time",    "timestamp", "ts",    "date",   "datetime", "year", "years", "yr",     "quarter",
      "month",  "months",  "week",      "weeks", "day",    "days",     "hour", "hours", "minute", "minutes",
      "second", "seconds", "step",      "epoch", "period", "age",      "rank", "label", "target"};
  return std::ranges::any_of(words, [](const std::string& word) { return measures.contains(word); });
}

/// A table may well be sorted by one of these.
bool is_an_amount(const std::vector<std::string>& words) {
  static const std::set<std::string> amounts{
      "salary", "wage",   "wages",       "pay",      "income",     "earnings", "revenue",  "sales",     "profit",
      "gross",  "budget", "price",       "cost",     "fee",        "fare",     "rent",     "amount",    "balance",
      "value",  "total",  "count",       "quantity", "population", "gdp",      "votes",    "views",     "score",
      "points", "size",   "area",        "sqft",     "volume",     "weight",   "mass",     "height",    "length",
      "width",  "depth",  "distance",    "mileage",  "miles",      "km",       "altitude", "elevation", "duration",
      "speed",  "dose",   "temperature", "pressure", "usd",        "eur"};
  return std::ranges::any_of(words, [](const std::string& word) { return amounts.contains(word); });
}

bool holds_whole_numbers(const Column& column) {
  return std::ranges::all_of(column.values,
                             [](double value) { return std::isnan(value) || value == std::floor(value); });
}

struct Variety {
  size_t filled = 0;
  size_t different = 0;
};

/// Of the first rows, which tell as much as a million would.
Variety variety_of(const Column& column) {
  constexpr size_t rows_sampled = 20000;
  Variety variety;
  std::unordered_set<double> seen;
  for (const double value : std::span(column.values).first(std::min(rows_sampled, column.values.size()))) {
    if (std::isnan(value)) continue;
    ++variety.filled;
    seen.insert(value);
  }
  variety.different = seen.size();
  return variety;
}

bool counts_the_rows(const Column& column) {
  const auto [least, most] = std::ranges::minmax(column.values);
  if (column.is_text || most - least + 1 != static_cast<double>(column.values.size())) return false;
  const auto [filled, different] = variety_of(column);
  return different == filled;
}

Identifier identifier_by_name(const Column& column, const std::vector<std::string>& words) {
  static const std::set<std::string> of_ids{"idx", "key", "uuid", "no", "nr", "serial", "row"};
  static const std::set<std::string> of_amounts_too{"index", "num", "number", "code"};
  const std::string last = words.empty() ? "" : words.back();
  const bool says_id = last == "id" || (words.size() > 1 && words[0] == "id");
  const bool hints_at_id = of_ids.contains(last) || column.name == "#" || words == std::vector<std::string>{"index"};
  const bool may_be_id = hints_at_id || of_amounts_too.contains(last) || column.name.ends_with("ID");
  if ((!says_id && (!may_be_id || is_a_measure(words))) || !holds_whole_numbers(column)) return Identifier::none;
  const auto [filled, different] = variety_of(column);
  if (filled < (says_id ? 2 : least_for_a_pattern)) return Identifier::none;
  if (10 * different <= 9 * filled)
    return says_id && different > least_for_a_pattern ? Identifier::doubtful_id : Identifier::none;
  if (says_id || hints_at_id || column.is_text || counts_the_rows(column)) return Identifier::id;
  return different == filled ? Identifier::doubtful_id : Identifier::none;
}

/// Whether the rows of each class stand together.
bool is_sorted_by_class(const Sheet& sheet) {
  if (sheet.source().label.empty() || sheet.find(sheet.source().label).empty()) return false;
  std::unordered_set<double> seen;
  double last = NAN;
  for (const double label : sheet.column(sheet.source().label).values) {
    if (std::isnan(label) || label == last) continue;
    if (!seen.insert(label).second) return false;
    last = label;
  }
  return seen.size() > 1 && 2 * std::ssize(seen) <= sheet.rows();
}

Identifier identifier_by_values(const Sheet& sheet, const Column& column, const std::vector<std::string>& words) {
  const std::vector<double>& values = column.values;
  if (!std::ranges::all_of(values, [](double value) { return value == std::floor(value); })) return Identifier::none;
  if (counts_the_rows(column)) return Identifier::row_number;
  if (is_an_amount(words)) return Identifier::none;
  const auto [least, most] = std::ranges::minmax(values);
  const double step = (most - least) / static_cast<double>(values.size() - 1);
  if (step <= 1.5) {  // amounts that lay so close would repeat
    const auto [filled, different] = variety_of(column);
    return step >= 1 && different == filled ? Identifier::row_number : Identifier::none;
  }
  const bool rises = std::ranges::adjacent_find(values, std::greater_equal()) == values.end();
  if (!rises && std::ranges::adjacent_find(values, std::less_equal()) != values.end()) return Identifier::none;
  // What a filter leaves of row numbers has uneven gaps, and some neighbours.
  const auto are_neighbours = [](double one, double next) { return std::abs(next - one) == 1; };
  const bool is_filtered = step <= 20 && std::ranges::adjacent_find(values, are_neighbours) != values.end();
  return is_filtered || (rises && sheet.position(column.name) == 0) || is_sorted_by_class(sheet)
             ? Identifier::rising_number
             : Identifier::none;
}

/// Cells such as "0001A" are judged by their numbers.
Identifier identifier_with_suffix(const Sheet& sheet, const Column& column, const std::vector<std::string>& words) {
  if (is_an_amount(words) || 10 * column.words.size() <= 9 * column.values.size()) return Identifier::none;
  std::vector<double> of_word;
  bool is_padded = false;
  for (const std::string_view word : column.words) {
    const size_t digits = std::min(word.find_first_not_of("0123456789"), word.size());
    const std::optional<double> number = plain_number(word.substr(0, digits));
    if (!number || word.find_first_of("0123456789", digits) != std::string_view::npos) return Identifier::none;
    of_word.push_back(*number);
    is_padded = is_padded || (digits > 2 && word[0] == '0');
  }
  Column numbers{.name = column.name, .values = column.values};
  for (double& value : numbers.values) {
    if (!std::isnan(value)) value = of_word[static_cast<size_t>(value)];
  }
  const auto [filled, different] = variety_of(numbers);
  if (is_padded && 10 * different > 9 * filled) return Identifier::id;
  return identifier_by_values(sheet, numbers, words);
}

}  // namespace

Identifier identifier_in(const Sheet& sheet, const Column& column) {
  if (is_always_an_id(column.name)) return Identifier::id;
  const std::vector<std::string> words = words_of_name(column.name);
  if (const Identifier named = identifier_by_name(column, words); named != Identifier::none) return named;
  if (column.values.size() < least_for_a_pattern || is_a_measure(words)) return Identifier::none;
  return column.is_text ? identifier_with_suffix(sheet, column, words) : identifier_by_values(sheet, column, words);
}

}  // namespace tables
