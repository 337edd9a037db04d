#include "features.hpp"

#include "tables/misfits.hpp"

namespace csv {
namespace {

std::vector<std::string> categories_of(const Column& column, const std::vector<int64_t>& uses,
                                       sluice::Spellings spellings) {
  std::vector<std::string> words;
  std::vector<int64_t> counts;
  for (size_t code = 0; code < uses.size(); ++code) {
    if (uses[code] == 0) continue;
    words.push_back(column.words[code]);
    counts.push_back(uses[code]);
  }
  if (words.size() > tables::max_categories) {
    throw sluice::BadInput("the column \"", column.name, "\" has more than the limit of ", tables::max_categories,
                           R"( categories; list it in "ignore")");
  }
  // A model learns two inputs that mean the same just as well, so a doubt is no reason to stop.
  if (spellings == sluice::Spellings::merge_or_ask) spellings = sluice::Spellings::merge_if_sure;
  words = sluice::unify_spellings(words, counts, spellings);
  const std::set<std::string> distinct(words.begin(), words.end());
  return {distinct.begin(), distinct.end()};
}

std::vector<int64_t> places_of(const Column& column, const Feature& learnt, sluice::Spellings spellings) {
  std::vector<int64_t> places;
  if (learnt.categories.empty()) spellings = sluice::Spellings::keep;
  for (const std::string& word : sluice::unify_spellings(column.words, {}, spellings, learnt.categories)) {
    const auto found = std::ranges::lower_bound(learnt.categories, word);
    places.push_back(found != learnt.categories.end() && *found == word ? found - learnt.categories.begin() : -1);
  }
  return places;
}

}  // namespace

Feature learn(const Column& column, std::span<const int64_t> rows, sluice::Spellings spellings) {
  Feature feature{.name = column.name, .is_text = column.is_text};
  const auto for_each_present = [&](const auto& visit) {
    for (const int64_t row : rows) {
      if (!std::isnan(column.values[row])) visit(column.values[row]);
    }
  };
  if (column.is_text) {
    std::vector<int64_t> uses(column.words.size());
    for_each_present([&](double code) { ++uses[static_cast<size_t>(code)]; });
    feature.categories = categories_of(column, uses, spellings);
    return feature;
  }
  size_t present = 0;
  double sum = 0;
  for_each_present([&](double value) {
    ++present;
    sum += value;
  });
  const double count = std::max(1.0, static_cast<double>(present));
  feature.has_blanks = present < rows.size();
  feature.mean = sum / count;
  double squares = 0;
  for_each_present([&](double value) { squares += (value - feature.mean) * (value - feature.mean); });
  if (!std::isfinite(squares))
    throw sluice::BadInput("the column \"", column.name, "\" holds numbers too large to scale; correct them");
  if (std::sqrt(squares / count) > std::abs(feature.mean) * 1e-12) feature.deviation = std::sqrt(squares / count);
  return feature;
}

void refuse_other_categories(const Feature& learnt, const Sheet& sheet, sluice::Spellings spellings) {
  constexpr size_t few_categories = 20;
  constexpr int64_t beyond_chance = 3;
  if (learnt.categories.empty()) return;
  const Column& column = sheet.column(learnt.name);
  const std::vector<int64_t> places = places_of(column, learnt, spellings);
  const int64_t new_words = std::ranges::count(places, -1);
  if (new_words == 0) return;
  const std::vector<int64_t> rows = rows_of_words(column);
  int64_t known = 0;
  int64_t unseen = 0;
  for (size_t word = 0; word < places.size(); ++word) (places[word] < 0 ? unseen : known) += rows[word];
  if (unseen <= known || unseen < std::min(beyond_chance, sheet.rows())) return;
  // Among many values that seldom repeat, such as cabins or streets, new ones are to be expected.
  if (learnt.categories.size() > few_categories && 4 * new_words > 3 * unseen) return;
  const size_t first = std::ranges::find(places, -1) - places.begin();
  throw sluice::BadInput(tables::cite(sheet, column, first_row_of_word(column, first), column.words[first]),
                         " is a category that training did not have (", unseen, " of its ", known + unseen,
                         " filled cells); write the column as in training, which had \"", learnt.categories[0],
                         R"(" for one, or empty the cells that are truly new, or train with it in "ignore")");
}

Input::Input(const Feature& learnt, const Sheet& sheet, sluice::Spellings spellings)
    : feature(&learnt), column(&sheet.column(learnt.name)), places(places_of(*column, learnt, spellings)) {
  if (const auto unseen = std::ranges::find(places, -1); unseen != places.end()) {
    sluice::warn("the column \"", learnt.name, "\" has categories that training did not, such as \"",
                 column->words[unseen - places.begin()], "\"; they count as blank");
  }
  if (learnt.is_text || learnt.has_blanks) return;
  const auto blank = std::ranges::find_if(column->values, [](double value) { return std::isnan(value); });
  if (blank != column->values.end()) {
    sluice::warn(sheet.place(blank - column->values.begin()), ": the column \"", learnt.name,
                 "\" has a blank, which it never had in training; blanks count as its mean, ",
                 static_cast<float>(learnt.mean));
  }
}

}  // namespace csv
