// CoNLL: a word on each line, with its tags in further columns, and a blank line after each sentence.
#pragma once

#include <functional>

#include "sentences.hpp"

namespace tags {

/// A text's lines, and which of their columns hold the words and the tags. It points into the text.
class Conll {
 public:
  using Cells = std::vector<std::string_view>;
  struct Word {
    std::string_view word;
    std::string_view tag;  ///< empty if the file has no tags
  };
  struct Sentence {
    std::vector<Word> words;
    std::string_view text;  ///< from its comments to the blank lines after it
  };

  Conll(std::string_view text, std::string path);
  /// Whether a column holds tags such as "B-PER", as no other kind of text does.
  bool has_marked_tags() const { return !marked_columns_.empty(); }
  /// Refuses columns that are missing or ambiguous.
  void choose_columns(const Columns& named);
  bool has_tags() const { return tag_column_.has_value(); }
  void for_each_sentence(const std::function<void(const Sentence&)>& visit) const;

 private:
  struct Line {
    std::string_view whole;  ///< with its end
    int64_t number;
    Cells cells;  ///< none if it is blank
  };

  void for_each_line(const std::function<void(const Line&)>& visit) const;
  void split(std::string_view line, Cells& cells) const;
  void find_shape();
  void survey_columns();
  std::optional<size_t> named_column(const char* option, const std::string& name, bool may_lack) const;
  std::optional<size_t> usual_tag_column(bool may_lack) const;
  bool is_comment(const Line& line, bool is_in_sentence) const;

  std::string_view text_;
  std::string path_;
  bool has_tabs_ = false;
  size_t width_ = 0;
  bool is_prose_ = false;     ///< each line is a sentence
  bool is_numbered_ = false;  ///< the first column counts a sentence's words
  Line header_{};
  std::vector<size_t> marked_columns_;
  std::vector<std::set<std::string_view>> values_;  ///< of each column, as long as they are few
  size_t word_column_ = 0;
  std::optional<size_t> tag_column_;
};

/// Going by its name and, for a .tsv, its first line. Anything else is a table.
bool is_conll_file(const std::string& path);

/// `encoding` is as for read_text_file.
std::unique_ptr<SentenceFile> open_conll(const std::string& path, const std::string& encoding, const Columns& named);

}  // namespace tags
