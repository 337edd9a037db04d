#include "classes.hpp"

#include <set>

#include "labels/sample_classes.hpp"
#include "numbers.hpp"

namespace tables {
namespace {

/// The ways in which one file writes its labels.
class Spellings {
 public:
  explicit Spellings(const Sheet& sheet) : column_(sheet.spelt_labels()) {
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

  void warn_of_equal_numbers() const {
    const auto found = std::ranges::find_if(by_value_, [](const auto& entry) { return entry.second.size() > 1; });
    if (found == by_value_.end()) return;
    sluice::warn("in the column \"", column_.name, "\", \"", found->second[0], "\" and \"", found->second[1],
                 "\" count as different classes; if they are one, spell them alike");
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

bool has_leading_zero(std::string_view word) {
  return word.size() > 1 && word[0] == '0' && word[1] >= '0' && word[1] <= '9';
}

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

Classes own_classes(const Sheet& sheet) {
  Spellings spellings(sheet);
  // A program that writes whole numbers as 1.0 means nothing by it.
  const bool are_plain = std::ranges::all_of(spellings.words, [&](const Spellings::Word& word) {
    return spellings.means_blank(word) ||
           (spellings.is_only_spelling(word) && sluice::is_whole(*word.value) && !has_leading_zero(word.name));
  });
  for (Spellings::Word& word : spellings.words) {
    if (spellings.means_blank(word)) {
      word.name.clear();
    } else if (are_plain && spellings.are_numbers) {
      word.name = sluice::label_name(*word.value);
    }
  }
  spellings.warn_of_equal_numbers();
  return spellings.numbered();
}

Classes matched_classes(const Sheet& sheet, const std::vector<std::string>& trained) {
  const std::set<std::string_view> known(trained.begin(), trained.end());
  std::multimap<double, std::string_view> known_numbers;
  for (const std::string& name : trained) {
    const std::optional<double> plain = plain_number(name);
    if (const std::optional<double> value = plain ? plain : sheet.number(name)) known_numbers.emplace(*value, name);
  }
  Spellings spellings(sheet);
  for (Spellings::Word& word : spellings.words) {
    if (known.contains(word.name)) continue;
    if (spellings.means_blank(word)) {
      word.name.clear();
    } else if (spellings.is_only_spelling(word) && known_numbers.count(*word.value) == 1) {
      word.name = known_numbers.find(*word.value)->second;
    }
  }
  return spellings.numbered();
}

Classes classes_by_value(const Sheet& sheet) {
  Spellings spellings(sheet);
  for (Spellings::Word& word : spellings.words) {
    if (spellings.are_numbers) word.name = word.value ? sluice::label_name(*word.value) : "";
  }
  return spellings.numbered();
}

}  // namespace tables
