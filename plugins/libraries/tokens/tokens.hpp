// Texts as tokens. Python runs the tokenizer, in sdk/python/sluice/tokenizing.py, and the cache keeps the result.
#pragma once

#include <filesystem>
#include <sluice/data.hpp>

namespace texts {

/// One or two texts for each row.
class Texts {
 public:
  explicit Texts(int64_t per_row) : per_row_(per_row) {}
  void add(std::string_view prompt, std::string_view text);
  int64_t per_row() const { return per_row_; }
  /// Each text's size, as 32 bits, and then its bytes.
  const std::string& bytes() const { return bytes_; }

 private:
  int64_t per_row_;
  std::string bytes_;
};

struct Tokenizer {
  /// `source` is a folder, or a name on the Hugging Face Hub.
  explicit Tokenizer(const std::string& source);

  std::filesystem::path folder;  ///< its copy in the cache
  std::string vocabulary;        ///< a hash of its tokens and their ids
  std::string rules;             ///< a hash of what it makes of a sentence
  std::vector<sluice::Input> inputs;
  int64_t limit = 0;  ///< the most tokens that its model takes; 0 if it does not say
};

class Tokens {
 public:
  Tokens() = default;
  Tokens(const Tokenizer& tokenizer, const Texts& texts, int64_t max_length);

  std::span<const int32_t> ids(int64_t row) const { return part(ids_, row); }
  std::span<const uint8_t> types(int64_t row) const { return part(types_, row); }
  /// How many tokens each row had before it was cut to `max_length`.
  std::span<const int32_t> full_lengths() const { return full_lengths_; }

 private:
  template <class T>
  std::span<const T> part(const std::vector<T>& all, int64_t row) const {
    return std::span(all).subspan(starts_[row], starts_[row + 1] - starts_[row]);
  }

  std::vector<size_t> starts_;
  std::vector<int32_t> full_lengths_;
  std::vector<int32_t> ids_;
  std::vector<uint8_t> types_;
};

}  // namespace texts
