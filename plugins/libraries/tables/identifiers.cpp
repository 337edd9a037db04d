#include "identifiers.hpp"

#include <unordered_set>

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
  if (!(says_id || (may_be_id && !is_a_measure(words))) || !holds_whole_numbers(column)) return Identifier::none;
  const auto [filled, different] = variety_of(column);
  if (filled < (says_id ? 2 : least_for_a_pattern)) return Identifier::none;
  if (10 * different <= 9 * filled)
    return says_id && different > least_for_a_pattern ? Identifier::doubtful_id : Identifier::none;
  if (says_id || hints_at_id || column.is_text || counts_the_rows(column)) return Identifier::id;
  return different == filled ? Identifier::doubtful_id : Identifier::none;
}

}  // namespace

Identifier identifier_in(const Sheet& sheet, const Column& column) {
  if (is_always_an_id(column.name)) return Identifier::id;
  const std::vector<std::string> words = words_of_name(column.name);
  if (const Identifier named = identifier_by_name(column, words); named != Identifier::none) return named;
  if (column.is_text || column.values.size() < least_for_a_pattern || is_a_measure(words) ||
      !std::ranges::all_of(column.values, [](double value) { return value == std::floor(value); }))
    return Identifier::none;
  if (counts_the_rows(column)) return Identifier::row_number;
  const bool rises = std::ranges::adjacent_find(column.values, std::greater_equal()) == column.values.end();
  return rises && sheet.position(column.name) == 0 ? Identifier::rising_number : Identifier::none;
}

}  // namespace tables
