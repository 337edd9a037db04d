#include "features.hpp"

#include "spelling.hpp"

namespace csv {

Feature learn(const Column& column, std::span<const int64_t> rows) {
  Feature feature{.name = column.name, .is_text = column.is_text};
  const auto for_each_present = [&](const auto& visit) {
    for (const int64_t row : rows) {
      if (!std::isnan(column.values[row])) visit(column.values[row]);
    }
  };
  if (column.is_text) {
    std::vector<bool> used(column.words.size());
    for_each_present([&](double code) { used[static_cast<size_t>(code)] = true; });
    for (size_t code = 0; code < used.size(); ++code) {
      if (used[code]) feature.categories.push_back(column.words[code]);
    }
    const std::string fix = R"(; name it as "id", or list it in "ignore")";
    if (feature.categories.size() > max_categories)
      throw sluice::BadInput("the column \"", column.name, "\" has more than the limit of ", max_categories,
                             " categories", fix);
    if (feature.categories.size() == rows.size() && rows.size() > 20)
      sluice::warn("the column \"", column.name, "\" differs in every row", fix);
    const auto is_amount = [](const std::string& word) { return word.find_first_of("0123456789") == 0; };
    if (feature.categories.size() > 10 && std::ranges::all_of(feature.categories, is_amount)) {
      sluice::warn("the column \"", column.name, "\" is taken as categories, such as \"", feature.categories[0],
                   "\"; if it holds amounts, write them without units");
    }
    warn_of_lookalikes(column.name, feature.categories);
    std::ranges::sort(feature.categories);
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

Input::Input(const Feature& learnt, const Sheet& sheet) : feature(&learnt), column(&sheet.column(learnt.name)) {
  for (const std::string& word : column->words) {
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
