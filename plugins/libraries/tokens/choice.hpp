// The tokenizer that a dataset's options name, or else the one that its run was trained with.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "tokens.hpp"

namespace texts {

inline constexpr sluice::Option tokenizer_option{
    "tokenizer", SLUICE_VALUE_NAME_OR_PATH, "null",
    "A Hugging Face name, or a folder; by default that of a pretrained model"};

constexpr sluice::Option max_length_option(const char* help) {
  return {"max_length", SLUICE_VALUE_INT, "null", help, 1, 1 << 20};
}

class TokenizerChoice {
 public:
  explicit TokenizerChoice(const sluice::Context& context);

  /// Refuses a tokenizer that differs from the one that `load` has told of.
  Tokenizer open();
  const std::string& source() const { return source_; }
  /// Known once it has been opened.
  int64_t max_length() const { return max_length_; }

  void save(nlohmann::json& learnt) const;
  void load(const nlohmann::json& learnt);

 private:
  std::string source_;
  int64_t max_length_;      ///< 0 until it is known
  std::string vocabulary_;  ///< see Tokenizer
  std::string rules_;
};

}  // namespace texts
