// Which words' tags are wrong. docs/ranking.md has the method.
#pragma once

#include "tasks/ranking.hpp"

namespace sluice {

/// A suspect for each recorded word, by sentence and then by place, and not by score.
Ranking judge_words(const Evidence& evidence);

}  // namespace sluice
