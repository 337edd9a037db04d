// Ranking words by how likely their tag is wrong, and sentences by their words.
#pragma once

#include "tasks/ranking.hpp"

namespace sluice {

Ranking rank_words(const Evidence& evidence);
/// Without the signal `classification`, it goes by loss.
Ranking rank_sentences(const Evidence& evidence);

}  // namespace sluice
