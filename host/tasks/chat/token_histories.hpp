// What the signal "tokens" has recorded of each chat, over all passes.
#pragma once

#include "tasks/ranking.hpp"

namespace sluice::chats {

/// Its numbers are means over the passes.
struct Token {
  int32_t place;
  int32_t label;
  float loss = 0;
  float entropy = 0;  ///< 0 if it was not recorded
  /// From the last pass in which the model expected another token, and else the label. -1 if that is not known.
  int32_t expected = -1;
  float expected_probability = NAN;

  /// A name that could be any has a high loss, and so has a wrong word. Only the second is more than the model expects.
  double surprise() const { return loss - entropy; }
};

/// One chat's tokens in one batch.
struct Visit {
  int64_t step;
  float mean_loss = 0;
  float most_surprise = -INFINITY;
};

struct ChatHistory {
  std::vector<Token> tokens;  ///< by place
  std::vector<Visit> visits;
  std::vector<int32_t> prompt;
};

/// By position in the dataset. Empty if no token's loss was recorded.
std::vector<ChatHistory> read_chat_histories(const Evidence& evidence);

}  // namespace sluice::chats
