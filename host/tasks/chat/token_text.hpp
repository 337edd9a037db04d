// Tokens as text again: for `sluice check`, and for a chat's card.
#pragma once

#include "tasks/chat/token_histories.hpp"

namespace sluice::chats {

/// Empty unless the array is a row of int64.
std::span<const int64_t> tokens_in(const sluice_array& array);

std::string with_answers_marked(const sluice_sample& sample, const Labelling& labelling);

struct Shading {
  std::span<const Token> answers;
  int32_t omitted;      ///< a token of the prompt to point out, or -1
  size_t shared_start;  ///< so many tokens begin every chat, and their whole lines are not shown
};

/// The key "tokens", which card.js describes. It has only the answers if the sample's input is not the chat's tokens.
Json card_of(const sluice_sample& sample, const Shading& shading, const Labelling& labelling);

}  // namespace sluice::chats
