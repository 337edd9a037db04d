#include "amounts.hpp"

#include <numeric>

#include "misfits.hpp"
#include "numbers.hpp"

namespace tables {
namespace {

constexpr std::string_view decimal_digits = "0123456789";
/// So few numbers, as in "1", "2", "3+", are fair categories.
constexpr int64_t most_numbered_categories = 20;

bool has_digit(std::string_view word) { return word.find_first_of(decimal_digits) != std::string_view::npos; }

std::string_view take_prefix(std::string_view& cell, std::initializer_list<std::string_view> marks) {
  for (const std::string_view mark : marks) {
    if (!cell.starts_with(mark)) continue;
    cell = sluice::trimmed(cell.substr(mark.size()));
    return mark;
  }
  return {};
}

bool says_blank(const std::string& word) {
  static const std::set<std::string> words{
      "unknown",        "unk",          "not known",    "missing",    "tbd",         "tba",
      "n.a.",           "n.a",          "n/d",          "n.d.",       "no data",     "not available",
      "not applicable", "not recorded", "not reported", "not stated", "unavailable", "unspecified",
      "undefined",      "undisclosed",  "refused",      "#value!",    "#div/0!",     "#ref!",
      "#num!",          "#null!"};
  return word.find_first_not_of(".-?*_") == std::string::npos || words.contains(sluice::lower_case(word));
}

bool is_ordinal(std::string_view cell) {
  return cell.ends_with("1st") || cell.ends_with("2nd") || cell.ends_with("3rd");
}

/// As in "2012PASS". No unit is written so.
bool is_a_word_in_capitals(std::string_view suffix) {
  return suffix.size() > 3 && std::ranges::all_of(suffix, [](char letter) { return letter >= 'A' && letter <= 'Z'; });
}

}  // namespace

Amounts::Word Amounts::split(std::string_view cell) {
  constexpr size_t longest_unit = 16;
  if (!has_digit(cell)) return {};
  const auto is_number = [](std::string_view word) {
    return formatted_number(word, '.') || formatted_number(word, ',');
  };
  const bool is_bound = !take_prefix(cell, {"<=", ">=", "<", ">", "≤", "≥", "~"}).empty();
  if (is_number(cell)) return {.number = cell, .is_bound = is_bound};
  const std::string_view currency = take_prefix(cell, {"USD", "EUR", "GBP", "CHF", "JPY", "CNY", "INR", "CAD", "AUD",
                                                       "US$", "R$", "Rs.", "Rs", "kr", "₹", "₩", "₽"});
  const std::string_view start = cell.substr(0, cell.find_first_not_of("0123456789.,'+- $"));
  const std::string_view number = start.substr(0, start.find_last_of(decimal_digits) + 1);
  std::string_view unit = sluice::trimmed(cell.substr(number.size()));
  if (!is_number(number) || unit.size() > longest_unit || unit.find_first_of("-_:") == 0) return {};
  if (is_a_word_in_capitals(cell.substr(number.size()))) return {};
  if (unit.size() == 2 && is_ordinal(cell)) unit = "th";
  if (unit.size() > 3 && unit.ends_with('s')) unit.remove_suffix(1);  // "1 day" and "2 days"
  return {.number = number, .unit = sluice::text(currency, unit), .is_bound = is_bound};
}

Amounts::Amounts(const Sheet& sheet, const Column& column) : sheet_(sheet), column_(column) {
  words_.reserve(column.words.size());
  for (const std::string& word : column.words) words_.push_back(split(word));
}

void Amounts::pass_over_blanks(const std::set<std::string>& also) {
  for (size_t i = 0; i < words_.size(); ++i)
    words_[i].is_blank = words_[i].number.empty() && (says_blank(column_.words[i]) || also.contains(column_.words[i]));
}

std::set<std::string> Amounts::stray_words() const {
  constexpr size_t most_words = 3;
  if (are_categories()) return {};
  const std::vector<int64_t> rows = rows_of_words(column_);
  std::set<std::string> found;
  int64_t strays = 0;
  int64_t amounts = 0;
  for (size_t i = 0; i < words_.size(); ++i) {
    const std::string& word = column_.words[i];
    amounts += words_[i].number.empty() ? 0 : rows[i];
    if (has_digit(word) || says_blank(word)) continue;
    // An infinity is a value, and the column's name is a second header.
    const std::string lower = sluice::lower_case(word);
    if (lower.ends_with("inf") || lower.ends_with("infinity") || word == column_.name) continue;
    found.insert(word);
    if (found.size() > most_words) return {};
    strays += rows[i];
  }
  return 2 * strays <= amounts ? found : std::set<std::string>();
}

bool Amounts::are_categories() const {
  if (std::ssize(words_) > most_numbered_categories) return false;
  const std::vector<int64_t> rows = rows_of_words(column_);
  return 2 * std::ssize(words_) <= std::reduce(rows.begin(), rows.end());
}

bool Amounts::are_nearly_all() const {
  const std::string usual = unit();
  const std::vector<int64_t> rows = rows_of_words(column_);
  int64_t kept = 0;
  int64_t lost = 0;
  for (size_t i = 0; i < words_.size(); ++i) {
    if (!words_[i].is_blank) (words_[i].is_in(usual) ? kept : lost) += rows[i];
  }
  return kept >= 9 * lost;
}

std::string Amounts::unit() const {
  std::map<std::string_view, int64_t> counts;
  int64_t amounts = 0;
  for (const Word& word : words_) {
    if (word.number.empty()) continue;
    ++counts[word.unit];
    ++amounts;
  }
  const auto usual = std::ranges::find_if(counts, [&](const auto& entry) { return 2 * entry.second > amounts; });
  return usual != counts.end() ? std::string(usual->first) : "";
}

bool Amounts::have_one_unit() const {
  const std::string usual = unit();
  const int64_t filled = std::ranges::count(words_, false, &Word::is_blank);
  if (filled == 0 || (!usual.empty() && 2 * filled <= most_numbered_categories)) return false;
  return std::ranges::all_of(words_, [&](const Word& word) {
    if (word.is_bound || word.number.empty()) return word.is_blank;
    return word.unit == usual || (word.unit.empty() && word.number == "0");
  });
}

bool Amounts::are_many() const {
  constexpr size_t most_units = 5;
  int64_t amounts = 0;
  int64_t bare = 0;
  int64_t codes = 0;
  bool has_fractions = false;
  std::set<std::string> units;
  for (size_t i = 0; i < words_.size(); ++i) {
    const Word& word = words_[i];
    const bool is_bare = !word.number.empty() && word.unit.empty();
    bare += is_bare ? 1 : 0;
    codes += !is_bare && has_digit(column_.words[i]) ? 1 : 0;
    if (word.number.empty()) continue;
    ++amounts;
    has_fractions = has_fractions || (is_bare && word.number.find_first_of(".,") != std::string_view::npos);
    if (units.size() > most_units) continue;
    std::string unit = word.unit;  // "1h 30m" and "2h 5m" are of one kind
    std::erase_if(unit, [](char letter) { return letter >= '0' && letter <= '9'; });
    units.insert(std::move(unit));
  }
  // Whole numbers among many such as "A/5 21171" are codes too.
  if (bare > most_numbered_categories && (has_fractions || codes <= most_numbered_categories)) return true;
  return amounts - bare > codes / 2 && amounts > most_numbered_categories && 2 * amounts > std::ssize(words_) &&
         units.size() <= most_units;
}

std::vector<double> Amounts::values(const std::string& unit) const {
  Cells numbers;
  numbers.reserve(words_.size());
  for (const Word& word : words_) numbers.push_back(word.is_in(unit) ? word.number : "");
  return sheet_.numbers_for_words(column_, numbers);
}

void Amounts::refuse_others(const std::string& unit, std::string_view fix) const {
  Sighting misfits;
  for (int64_t row = 0; row < sheet_.rows(); ++row) {
    if (std::isnan(column_.values[row])) continue;
    const auto code = static_cast<size_t>(column_.values[row]);
    if (words_[code].is_blank) continue;
    if (words_[code].is_bound || !words_[code].is_in(unit)) misfits.note(row, column_.words[code]);
  }
  if (misfits.count == 0) return;
  const int64_t filled = std::ranges::count_if(column_.values, [](double value) { return !std::isnan(value); });
  refuse_cells(sheet_, column_, misfits, filled, unit.empty() ? "a number" : "a number in " + unit, fix);
}

void Amounts::refuse(std::string_view fix) const {
  refuse_others(unit(), fix);
  refuse_others("", fix);
  throw sluice::BadInput(sheet_.source().path, ": the column \"", column_.name,
                         "\" has numbers with both decimal marks; correct them", fix);
}

}  // namespace tables
