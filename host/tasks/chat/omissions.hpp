// Answers that leave out something which their prompt asks for. No token of such an answer is unlikely, so the loss
// hardly shows them. As in the filtering of parallel corpora, the pair is also read backwards: from an answer's words
// to those of its prompt.
#pragma once

#include "tasks/chat/token_histories.hpp"

namespace sluice::chats {

struct Omission {
  /// The probability, going by the answer, that the prompt lacks `token`, times how well answers tell that at all.
  /// It is near 0 for all chats where prompts cannot be told from their answers.
  float score = 0;
  int32_t token = -1;
};

/// One for each of `chats`. A few chats say little, so as many of `others` as there is room for are learnt from too.
std::vector<Omission> find_omissions(std::span<const ChatHistory* const> chats,
                                     std::span<const ChatHistory* const> others, const Labelling& labelling);

}  // namespace sluice::chats
