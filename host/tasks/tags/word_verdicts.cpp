#include "tasks/tags/word_verdicts.hpp"

#include "tasks/classification/suspects.hpp"
#include "tasks/noise/flags.hpp"
#include "tasks/tags/word_predictions.hpp"

namespace sluice {
namespace {

/// The share of the words whose tag is not the one that the ridge regression finds likeliest.
double disagreement_of(const ClassPredictions& predictions) {
  return 1 - predictions.ridge.accuracy(predictions.judged);
}

/// People's tags are often wrong by following another rule than the right one, and to a noise model that looks just
/// like its own errors. So the odds are raised until a part of the disagreements is expected to be wrong, beside
/// the slips. What only this makes likely is flagged, but not accepted unseen.
void expect_more_than_slips(Ranking& ranking, double disagreement) {
  constexpr double wrong_among_disagreements = 0.22;
  std::vector<double> log_odds;
  double slips = 0;
  for (const Suspect& word : ranking.suspects) {
    if (std::isnan(word.probability)) continue;
    log_odds.push_back(std::log(word.probability) - std::log1p(-word.probability));
    slips += word.probability;
  }
  slips /= static_cast<double>(log_odds.size());
  const double expected = std::min(slips + (wrong_among_disagreements * disagreement), disagreement);
  const double shift = std::max(0.0, shift_for(log_odds, expected));
  auto own = log_odds.begin();
  for (Suspect& word : ranking.suspects) {
    word.score += shift;
    if (!std::isnan(word.probability)) word.probability = static_cast<float>(probability_at(*own++ + shift));
  }
  flag_by_log_odds(ranking, {});
}

/// Half of an entity's suggestions would leave a sequence such as "O I-PER". So a suggestion is not accepted unseen if
/// it would put two tags side by side that no sentence has so. `words` are in their order.
void keep_sequences_whole(std::span<Suspect> words) {
  constexpr int32_t edge = -1;
  const auto is_taken = [&](int64_t at) { return words[at].flagged && words[at].is_acceptable; };
  const auto beside = [&](int64_t at, int64_t other, bool as_accepted) {
    if (other < 0 || other >= std::ssize(words) || words[other].index != words[at].index) return edge;
    return as_accepted && is_taken(other) ? words[other].suggested : words[other].label;
  };
  std::set<std::pair<int32_t, int32_t>> usual;
  for (int64_t at = 0; at < std::ssize(words); ++at) {
    if (words[at].flagged) continue;
    usual.emplace(beside(at, at - 1, false), words[at].label);
    usual.emplace(words[at].label, beside(at, at + 1, false));
  }
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (int64_t at = 0; at < std::ssize(words); ++at) {
      const int32_t tag = words[at].suggested;
      if (!is_taken(at) ||
          (usual.contains({beside(at, at - 1, true), tag}) && usual.contains({tag, beside(at, at + 1, true)})))
        continue;
      words[at].is_acceptable = false;
      has_changed = true;
    }
  }
}

}  // namespace

Ranking judge_words(const Evidence& evidence) {
  const WordEvidence found(evidence);
  double disagreement = 0;
  Ranking ranking = rank_labels(found.words(), [&](const Evidence& /*words*/, const ClassHistories& histories) {
    std::optional<ClassPredictions> predictions = predict_words(found, histories);
    if (predictions) disagreement = disagreement_of(*predictions);
    return predictions;
  });
  if (!ranking.missing_signal.empty()) return {.missing_signal = ranking.missing_signal};
  if (ranking.no_verdict.empty() && disagreement > 0) expect_more_than_slips(ranking, disagreement);
  ranking.is_of_outcomes = false;

  std::ranges::sort(ranking.suspects, {}, &Suspect::index);
  for (Suspect& word : ranking.suspects) {
    const auto start = std::ranges::upper_bound(found.starts(), word.index) - 1;
    word.instance = word.index - *start;
    word.index = start - found.starts().begin();
    if (const std::optional<int64_t> given = evidence.edits->edit_of_part(word.index, word.instance).label)
      word.label = static_cast<int32_t>(*given);
    const bool is_settled = evidence.edits->discards(word.index, word.instance) || word.label == word.suggested;
    word.flagged &= !is_settled && ranking.no_verdict.empty();
  }
  keep_sequences_whole(ranking.suspects);
  return ranking;
}

}  // namespace sluice
