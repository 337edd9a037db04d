#include "tasks/tags/word_ranking.hpp"

#include "tasks/classification/suspects.hpp"
#include "tasks/loss_ranking.hpp"
#include "tasks/tags/word_evidence.hpp"

namespace sluice {

Ranking rank_words(const Evidence& evidence) {
  const WordEvidence found(evidence);
  Ranking ranking = rank_labels(found.words());
  for (Suspect& suspect : ranking.suspects) {
    const auto start = std::ranges::upper_bound(found.starts(), suspect.index) - 1;
    suspect.instance = suspect.index - *start;
    suspect.index = start - found.starts().begin();
  }
  return ranking;
}

Ranking rank_sentences(const Evidence& evidence) { return rank_by_loss(evidence); }

}  // namespace sluice
