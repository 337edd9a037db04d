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

/// They are mapped from the cache, so ranks share them, and they may be larger than memory.
class Tokens {
 public:
  /// So many bytes of texts are worth starting Python for.
  static constexpr size_t usual_bytes = size_t{64} << 20U;

  Tokens() = default;
  Tokens(const Tokenizer& tokenizer, const Texts& texts, int64_t max_length) { add(tokenizer, texts, max_length); }
  /// As further rows.
  void add(const Tokenizer& tokenizer, const Texts& texts, int64_t max_length);

  std::span<const int32_t> ids(int64_t row) const { return {part_with(row).ids + starts_[row], length(row)}; }
  std::span<const uint8_t> types(int64_t row) const { return {part_with(row).types + starts_[row], length(row)}; }
  /// How many tokens each row had before it was cut to `max_length`.
  std::span<const int32_t> full_lengths() const { return full_lengths_; }

 private:
  struct Part {
    int64_t first_row;
    std::shared_ptr<const void> mapping;
    const int32_t* lengths;
    const int32_t* ids;
    const uint8_t* types;
  };
  const Part& part_with(int64_t row) const {
    return *(std::ranges::upper_bound(parts_, row, {}, &Part::first_row) - 1);
  }
  size_t length(int64_t row) const { return part_with(row).lengths[row - part_with(row).first_row]; }

  std::vector<Part> parts_;
  std::vector<size_t> starts_;  ///< each row's, in its part
  std::vector<int32_t> full_lengths_;
};

}  // namespace texts
