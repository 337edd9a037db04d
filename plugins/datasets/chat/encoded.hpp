// Chats as tokens. Python applies the template, in sdk/python/sluice/chat_tokens.py, and the cache keeps the result.
#pragma once

#include <functional>

#include "tokens/choice.hpp"

namespace chats {

/// What shapes the tokens, besides the tokenizer.
struct Template {
  std::string own;   ///< the user's, or "" for the tokenizer's
  std::string date;  ///< some put today's into the system prompt; "" if this one does not, or is not known to
};

class EncodedChats {
 public:
  struct Request {
    const std::string& source;  ///< of the tokenizer
    const texts::Tokenizer& tokenizer;
    const Template& chat_template;
    int64_t max_length;
    std::string digest;                        ///< of the chats
    std::function<void(std::ostream&)> write;  ///< each chat's parts on a line, or null for one that is left out
  };

  EncodedChats() = default;
  explicit EncodedChats(const Request& request);

  std::span<const int32_t> ids(int64_t row) const { return part(ids_, row); }
  std::span<const uint8_t> trained(int64_t row) const { return part(trained_, row); }
  /// How many tokens it would take to keep all of the row's answers.
  int64_t needed_length(int64_t row) const { return needed_lengths_[row]; }

  std::vector<std::string> vocabulary;
  std::map<int64_t, std::string> refusals;  ///< the template's, by row
  std::string template_digest;
  bool uses_date = false;
  bool has_plain_template = false;             ///< there were messages, and the tokenizer has none
  std::map<std::string, int64_t> adaptations;  ///< what was done for the template's sake, and to how many chats

 private:
  template <class T>
  std::span<const T> part(const std::vector<T>& all, int64_t row) const {
    return std::span(all).subspan(starts_.at(row), starts_.at(row + 1) - starts_[row]);
  }

  std::vector<size_t> starts_;
  std::vector<int32_t> needed_lengths_;
  std::vector<int32_t> ids_;
  std::vector<uint8_t> trained_;
};

}  // namespace chats
