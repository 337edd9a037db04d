#include "classes.hpp"

#include <set>

#include "labels/sample_classes.hpp"
#include "numbers.hpp"

namespace tables {
namespace {

bool has_leading_zero(std::string_view word) {
  return word.size() > 1 && word[0] == '0' && word[1] >= '0' && word[1] <= '9';
}

/// A program that writes whole numbers as 1.0 means nothing by it.
bool is_plainly_whole(std::string_view word, double value) {
  return sluice::is_whole(value) && !has_leading_zero(word);
}

/// The ways in which one file writes its labels.
class LabelWords {
 public:
  /// `declared` are among them even if no row has them.
  explicit LabelWords(const Sheet& sheet, const std::vector<std::string>& declared = {})
      : column_(sheet.spelt_labels()) {
    if (!declared.empty()) {
      std::set<std::string> known(column_.words.begin(), column_.words.end());
      for (const std::string& name : declared) {
        if (!sheet.source().ignored.has(name) && known.insert(sluice::composed(name)).second)
          column_.words.push_back(sluice::composed(name));
      }
    }
    const Column& read = sheet.column(column_.name);
    are_numbers = !read.is_text && read.misfits.count == 0;
    for (const std::string& word : column_.words) {
      const Word& added = words.emplace_back(word, sheet.number(word));
      if (added.value) by_value_[*added.value].push_back(word);
    }
  }

  struct Word {
    std::string name;  ///< of its class; "" if it stands for a blank
    std::optional<double> value;
  };

  bool is_only_spelling(const Word& word) const { return word.value && by_value_.at(*word.value).size() == 1; }
  bool means_blank(const Word& word) const { return are_numbers && !word.value; }

  /// Gives the spellings of one number one name, where they are one class.
  void unify_numbers(sluice::Spellings choice, bool are_codes) {
    if (choice == sluice::Spellings::keep) return;
    for (Word& word : words) {
      // Long ids run together as doubles.
      if (!word.value || is_only_spelling(word) || std::abs(*word.value) >= 0x1p53) continue;
      if (choice == sluice::Spellings::merge || is_plainly_whole(word.name, *word.value)) {
        word.name = sluice::label_name(*word.value);
      } else if (!are_codes) {
        sluice::ask_about_spellings(by_value_.at(*word.value)[0], by_value_.at(*word.value)[1]);
      }
    }
  }

  void unify_names(sluice::Spellings choice, const std::vector<std::string>& trained) {
    if (are_numbers) return;
    std::vector<std::string> names;
    names.reserve(words.size());
    for (const Word& word : words) names.push_back(word.name);
    names = sluice::unify_spellings(names, rows_of_words(column_), choice, trained);
    for (size_t i = 0; i < words.size(); ++i) {
      if (!words[i].value) words[i].name = std::move(names[i]);  // "1E2" and "1e2" are numbers first
    }
  }

  /// Sorts the names, numbers by their value, and joins equal ones.
  Classes numbered() const {
    using Key = std::pair<double, std::string_view>;
    const auto key = [&](const Word& word) { return Key(are_numbers ? word.value.value_or(0) : 0, word.name); };
    std::map<Key, int64_t> numbers;
    for (const Word& word : words) {
      if (!word.name.empty()) numbers.try_emplace(key(word));
    }
    Classes classes;
    for (auto& [sorted, number] : numbers) {
      number = std::ssize(classes.names);
      classes.names.emplace_back(sorted.second);
    }
    std::vector<int64_t> of_word;
    of_word.reserve(words.size());
    for (const Word& word : words) of_word.push_back(word.name.empty() ? sluice::no_class : numbers.at(key(word)));
    classes.labels.reserve(column_.values.size());
    for (const double code : column_.values)
      classes.labels.push_back(std::isnan(code) ? sluice::no_class : of_word[static_cast<size_t>(code)]);
    return classes;
  }

  std::vector<Word> words;
  bool are_numbers = false;

 private:
  Column column_;
  std::map<double, std::vector<std::string_view>> by_value_;
};

}  // namespace

bool looks_like_classes(const Column& numbers) {
  constexpr size_t few = 20;
  std::set<double> distinct;
  std::vector<bool> is_known(max_categories);  // spares the usual class numbers a search
  for (const double value : numbers.values) {
    if (std::isnan(value)) continue;
    if (value != std::floor(value) || distinct.size() > max_categories) return false;
    const bool is_usual = value >= 0 && value < max_categories;
    if (is_usual && is_known[static_cast<size_t>(value)]) continue;
    if (is_usual) is_known[static_cast<size_t>(value)] = true;
    distinct.insert(value);
  }
  return distinct.size() <= few ||
         (*distinct.begin() >= 0 && *distinct.rbegin() <= static_cast<double>(distinct.size()) &&
          2 * distinct.size() <= numbers.values.size());
}

Classes own_classes(const Sheet& sheet, sluice::Spellings spellings, bool are_codes) {
  LabelWords labels(sheet, sheet.declared_classes(sheet.source().label));
  labels.unify_numbers(spellings, are_codes);
  const bool are_plain = std::ranges::all_of(labels.words, [&](const LabelWords::Word& word) {
    return labels.means_blank(word) || (word.value && is_plainly_whole(word.name, *word.value) &&
                                        (labels.is_only_spelling(word) || spellings != sluice::Spellings::keep));
  });
  for (LabelWords::Word& word : labels.words) {
    if (labels.means_blank(word)) {
      word.name.clear();
    } else if (are_plain && labels.are_numbers) {
      word.name = sluice::label_name(*word.value);
    }
  }
  labels.unify_names(spellings, {});
  return labels.numbered();
}

Classes matched_classes(const Sheet& sheet, sluice::Spellings spellings, const std::vector<std::string>& trained) {
  const std::set<std::string_view> known(trained.begin(), trained.end());
  std::multimap<double, std::string_view> known_numbers;
  for (const std::string& name : trained) {
    const std::optional<double> plain = plain_number(name);
    if (const std::optional<double> value = plain ? plain : sheet.number(name)) known_numbers.emplace(*value, name);
  }
  LabelWords labels(sheet);
  for (LabelWords::Word& word : labels.words) {
    if (known.contains(word.name)) continue;
    if (labels.means_blank(word)) word.name.clear();
    if (!word.value) continue;
    const bool is_plain = spellings != sluice::Spellings::keep && is_plainly_whole(word.name, *word.value);
    if (is_plain && known.contains(sluice::label_name(*word.value))) {
      word.name = sluice::label_name(*word.value);
    } else if (known_numbers.count(*word.value) == 1 &&
               (is_plain || spellings == sluice::Spellings::merge || labels.is_only_spelling(word))) {
      word.name = known_numbers.find(*word.value)->second;
    }
  }
  labels.unify_names(spellings, trained);
  return labels.numbered();
}

}  // namespace tables
