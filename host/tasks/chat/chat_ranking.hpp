// Suspect chats, and the tokens in them. docs/chats.md has the method.
#pragma once

#include "tasks/ranking.hpp"

namespace sluice::chats {

Ranking rank_chats(const Evidence& evidence);
Ranking rank_tokens(const Evidence& evidence);

}  // namespace sluice::chats
