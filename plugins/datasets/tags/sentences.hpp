// Words and their tags, whatever file they came from.
#pragma once

#include <sluice/data.hpp>
#include <unordered_map>

namespace tags {

/// Texts, numbered as they first appear.
class Names {
 public:
  int32_t number_of(std::string_view name) {
    const auto [known, is_new] = numbers_.try_emplace(std::string(name), all_.size());
    if (is_new) all_.emplace_back(name);
    return known->second;
  }
  const std::vector<std::string>& all() const { return all_; }

 private:
  std::unordered_map<std::string, int32_t> numbers_;
  std::vector<std::string> all_;
};

struct Sentences {
  /// An empty tag is none.
  void add_word(std::string_view word, std::string_view tag) {
    words.push_back(word_names.number_of(word));
    tags.push_back(tag_names.number_of(tag));
  }
  void end_sentence() { offsets.push_back(std::ssize(words)); }
  int64_t count() const { return std::ssize(offsets) - 1; }
  template <class T>
  std::span<const T> part(const std::vector<T>& of_all_words, int64_t sentence) const {
    return std::span(of_all_words).subspan(offsets[sentence], offsets[sentence + 1] - offsets[sentence]);
  }

  std::vector<int64_t> offsets{0};
  std::vector<int32_t> words;
  std::vector<int32_t> tags;
  Names word_names;
  Names tag_names;
  bool has_tags = true;
  std::vector<std::string> declared_tags;  ///< in their order, if the file lists them
  std::vector<std::string> ids;
};

/// The columns that the user has named; "" for one that is to be inferred.
struct Columns {
  std::string tokens;
  std::string label;
  std::string id;
  /// The data is only predicted on, so it may lack the columns that were named for training.
  bool may_lack = false;
};

/// By sentence, then by word: a tag as the file spells it, or "" for none.
using NewTags = std::map<int64_t, std::map<int64_t, std::string>>;

class SentenceFile {
 public:
  virtual ~SentenceFile() = default;
  virtual Sentences read() = 0;
  /// What else the file says of a sentence.
  virtual sluice::Fields other_fields(int64_t /*sentence*/) { return {}; }
  /// Without the sentences that `cleaning` discards, and otherwise as it is but for `changes`.
  virtual void write_copy(const sluice::Cleaning& cleaning, const NewTags& changes) = 0;
};

/// The parts of a line between spaces and tabs.
inline std::vector<std::string_view> split_at_blanks(std::string_view line) {
  constexpr const char* blanks = " \t\r\n";
  std::vector<std::string_view> parts;
  for (size_t at = 0; (at = line.find_first_not_of(blanks, at)) < line.size(); at += parts.back().size())
    parts.push_back(line.substr(at, line.find_first_of(blanks, at) - at));
  return parts;
}

}  // namespace tags
