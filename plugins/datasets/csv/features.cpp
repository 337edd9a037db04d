#include "features.hpp"

#include "tables/spelling.hpp"

namespace csv {
namespace {

/// Several words each, or as many bytes in a script without spaces, and too varied to be categories.
bool look_like_sentences(const std::vector<std::string>& words, size_t rows) {
  size_t spaces = 0;
  size_t bytes = 0;
  for (const std::string& word : words) {
    spaces += std::ranges::count(word, ' ');
    bytes += word.size();
  }
  const bool are_varied = words.size() > 100 || (words.size() > 4 && 2 * words.size() > rows);
  return are_varied && (spaces >= 2 * words.size() || bytes >= 40 * words.size());
}

void check_categories(const Feature& feature, size_t rows) {
  const std::vector<std::string>& categories = feature.categories;
  const std::string column = sluice::text("the column \"", feature.name, '"');
  const std::string use_text =
      sluice::text(R"(use the dataset {"plugin": "text", "text": ")", feature.name, R"("} with a "pretrained" model)");
  const std::string fix = R"(; name it as "id", or list it in "ignore", or if it holds text to read, )" + use_text;
  if (categories.size() > tables::max_categories)
    throw sluice::BadInput(column, " has more than the limit of ", tables::max_categories, " categories", fix);
  if (look_like_sentences(categories, rows)) {
    sluice::warn(column, " looks like free text, but each of its ", categories.size(),
                 " different values is taken as a category, which tells nothing about a new one; to learn from its "
                 "words, ",
                 use_text, R"(; otherwise list it in "ignore")");
  } else if (categories.size() == rows && rows > 20) {
    sluice::warn(column, " differs in every row", fix);
  }
  const auto is_amount = [](const std::string& word) { return word.find_first_of("0123456789") == 0; };
  if (categories.size() > 10 && std::ranges::all_of(categories, is_amount)) {
    sluice::warn(column, " is taken as categories, such as \"", categories[0],
                 "\"; if it holds amounts, write them without units");
  }
  tables::warn_of_lookalikes(feature.name, categories);
}

}  // namespace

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
    check_categories(feature, rows.size());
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
