// A sentence as a model's inputs. See sluice/tags.h.
#pragma once

#include "tokens/tokens.hpp"

namespace tags {

struct Encoded {
  std::vector<int64_t> ids;
  std::vector<int64_t> types;
  std::vector<int64_t> word_tokens;
  std::vector<int64_t> windows;
};

/// Each different word is tokenized once, by itself, as transformers does with is_split_into_words.
class WordEncoder {
 public:
  WordEncoder() = default;
  WordEncoder(const texts::Tokenizer& tokenizer, const std::vector<std::string>& words, int64_t max_length);

  /// `sentence` has places in `words`. One that is too long gets windows that overlap, so that the words at their
  /// edges have their context too.
  Encoded encode(std::span<const int32_t> sentence) const;

 private:
  /// Without the special tokens.
  std::span<const int32_t> inner(const texts::Tokens& tokens, int64_t row) const;
  std::span<const int32_t> tokens_of(int32_t word) const;

  texts::Tokens probes_;
  texts::Tokens words_;
  size_t opening_ = 0;  ///< how many special tokens come before a text
  size_t closing_ = 0;
  int64_t room_ = 0;  ///< in a window, beside those
};

}  // namespace tags
