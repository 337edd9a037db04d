#include "tasks/tags/word_ranking.hpp"

#include "tasks/loss_ranking.hpp"
#include "tasks/tags/tags.hpp"
#include "tasks/tags/word_verdicts.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

/// The verdicts on all words, for what is shown of a whole sentence.
class JudgedSentences {
 public:
  JudgedSentences(std::vector<Suspect> words, const Evidence& evidence)
      : words_(std::move(words)), labelling_(evidence.labelling), edits_(*evidence.edits) {}

  std::span<const Suspect> words_of(int64_t sentence) const {
    return std::ranges::equal_range(words_, sentence, {}, &Suspect::index);
  }
  bool is_settled(const Suspect& word) const {
    return edits_.keeps(word.index, word.instance) || edits_.discarded_instances.contains({word.index, *word.instance});
  }
  bool is_in_doubt(const Suspect& word) const { return word.flagged && !is_settled(word); }

  /// With a space between each two, and "_" for a word that has none.
  std::string spelt_tags(int64_t sentence, bool as_suggested) const {
    std::vector<std::string> names;
    for (const Suspect& word : words_of(sentence)) {
      names.resize(*word.instance + 1, "_");
      if (word.label >= 0 && !edits_.discarded_instances.contains({sentence, *word.instance}))
        names.back() = labelling_.class_name(as_suggested && is_in_doubt(word) ? word.suggested : word.label);
    }
    return joined(names, " ");
  }

  /// For card.js. A run's own copy of a sentence has no tags, so there the recorded ones are taken.
  Json card(const sluice_sample& sample) const {
    std::vector<int64_t> tags = edited_tags(sample, edits_);
    Json doubts = Json::array();
    for (const Suspect& word : words_of(sample.index)) {
      if (*word.instance >= std::ssize(tags)) {
        tags.resize(*word.instance + 1, SLUICE_NO_LABEL);
        if (!edits_.discarded_instances.contains({word.index, *word.instance})) tags.back() = word.label;
      }
      if (is_in_doubt(word)) doubts.push_back({*word.instance, word.suggested});
    }
    return {{"tags", tags}, {"doubts", doubts}};
  }

 private:
  std::vector<Suspect> words_;
  const Labelling& labelling_;
  const Curation& edits_;
};

Ranking with_cards(Ranking ranking, const std::shared_ptr<const JudgedSentences>& judged) {
  ranking.sort_by_score();
  ranking.preview = [judged](const Suspect& /*suspect*/, const sluice_sample& sample) { return judged->card(sample); };
  return ranking;
}

}  // namespace

Ranking rank_words(const Evidence& evidence) {
  Ranking ranking = judge_words(evidence);
  const auto judged = std::make_shared<const JudgedSentences>(ranking.suspects, evidence);
  return with_cards(std::move(ranking), judged);
}

Ranking rank_sentences(const Evidence& evidence) {
  Ranking ranking = judge_words(evidence);
  if (!ranking.missing_signal.empty()) {
    Ranking by_loss = rank_by_loss(evidence);
    by_loss.missing_signal = ranking.missing_signal;
    return by_loss;
  }
  const auto judged = std::make_shared<const JudgedSentences>(std::exchange(ranking.suspects, {}), evidence);
  for (const int64_t index : evidence.candidates) {
    Suspect worst{.index = index};
    for (const Suspect& word : judged->words_of(index)) {
      const bool is_worse = word.flagged != worst.flagged ? word.flagged : !(word.score <= worst.score);
      if (is_worse && !std::isnan(word.score) && !judged->is_settled(word)) worst = word;
    }
    worst.instance.reset();
    ranking.suspects.push_back(worst);
  }
  ranking.trail = "loss";
  ranking.shown_score_meaning = "log-odds that its most doubtful tag is wrong";
  ranking.label = [judged](const Suspect& sentence) { return judged->spelt_tags(sentence.index, false); };
  ranking.suggestion = [judged](const Suspect& sentence) { return judged->spelt_tags(sentence.index, true); };
  return with_cards(std::move(ranking), judged);
}

}  // namespace sluice
