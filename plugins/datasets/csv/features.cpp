#include "features.hpp"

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

Input::Input(const Feature& learnt, const Sheet& sheet, sluice::Spellings spellings)
    : feature(&learnt), column(&sheet.column(learnt.name)) {
  if (learnt.categories.empty()) spellings = sluice::Spellings::keep;
  for (const std::string& word : sluice::unify_spellings(column->words, {}, spellings, learnt.categories)) {
    const auto found = std::ranges::lower_bound(learnt.categories, word);
    places.push_back(found != learnt.categories.end() && *found == word ? found - learnt.categories.begin() : -1);
  }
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
