#include "tasks/chat/chat_ranking.hpp"

#include "tasks/chat/omissions.hpp"
#include "tasks/chat/token_text.hpp"
#include "tasks/loss_ranking.hpp"
#include "tasks/quantile.hpp"

namespace sluice::chats {
namespace {

/// How many deviations a certain omission counts for. It goes by its square, since a slight one is usual.
constexpr double omission_weight = 10;
constexpr double flagged_from = 3;
/// In nats: 20 times less likely than a token that the model would write.
constexpr double surprising_from = 3;

struct Verdict {
  double score = NAN;
  double loss = NAN;
  double worst_token = NAN;
  Omission omission;
};

struct Findings {
  std::vector<ChatHistory> histories;
  std::vector<Verdict> verdicts;  ///< like those, by position in the dataset
  size_t shared_start = 0;        ///< how many tokens all prompts begin with

  const Token* worst_token(int64_t index) const {
    const std::vector<Token>& tokens = histories[index].tokens;
    return tokens.empty() ? nullptr : &*std::ranges::max_element(tokens, {}, &Token::surprise);
  }
};

std::vector<const ChatHistory*> recorded_among(const std::vector<ChatHistory>& all, std::span<const int64_t> indices) {
  std::vector<const ChatHistory*> recorded;
  for (const int64_t index : indices) {
    if (!all.empty() && !all[index].visits.empty()) recorded.push_back(&all[index]);
  }
  return recorded;
}

/// In robust standard deviations from the median.
void standardize(std::vector<double>& values, double least_deviation) {
  const double middle = quantile_of(values, 0.5);
  std::vector<double> distances;
  distances.reserve(values.size());
  for (double& value : values) distances.push_back(std::abs(value -= middle));
  const double deviation = std::max(1.4826 * quantile_of(distances, 0.5), least_deviation);
  for (double& value : values) value /= deviation;
}

/// How far each chat's `figure` lies above that of the chats which were visited at about the same time. The loss falls
/// fastest in the first epoch, which is often the only one, so a plain mean would flag whatever came first.
std::vector<double> excess_of(std::span<const ChatHistory* const> chats, float Visit::* figure) {
  struct Seen {
    int64_t step;
    size_t chat;
    float value;
  };
  std::vector<Seen> all;
  for (size_t chat = 0; chat < chats.size(); ++chat) {
    for (const Visit& visit : chats[chat]->visits) all.push_back({visit.step, chat, visit.*figure});
  }
  std::ranges::stable_sort(all, {}, &Seen::step);
  std::vector<double> excess(chats.size());
  for (auto first = all.begin(); first != all.end();) {
    const auto last = std::ranges::upper_bound(first, all.end(), first->step, {}, &Seen::step);
    const auto reach = std::clamp<ptrdiff_t>(first - all.begin(), 8, 64);
    std::vector<float> around;
    std::ranges::transform(first - std::min(reach, first - all.begin()), last + std::min(reach, all.end() - last),
                           std::back_inserter(around), &Seen::value);
    const float usual = quantile_of(around, 0.5);
    for (; first != last; ++first)
      excess[first->chat] += (first->value - usual) / static_cast<double>(chats[first->chat]->visits.size());
  }
  standardize(excess, 0.05);  // in nats; where all chats are learnt by heart, less is noise
  return excess;
}

size_t shared_start_of(std::span<const ChatHistory* const> chats) {
  std::span<const int32_t> shared = chats[0]->prompt;
  for (const ChatHistory* chat : chats)
    shared = shared.first(std::ranges::mismatch(shared, chat->prompt).in1 - shared.begin());
  return chats.size() > 1 ? shared.size() : 0;
}

/// Null if no token was recorded.
std::shared_ptr<const Findings> judge_chats(const Evidence& evidence) {
  auto found = std::make_shared<Findings>(read_chat_histories(evidence));
  const std::vector<const ChatHistory*> chats = recorded_among(found->histories, evidence.candidates);
  if (chats.empty()) return nullptr;
  const std::vector trained = evidence.training ? read_chat_histories(*evidence.training) : std::vector<ChatHistory>();
  const std::vector<Omission> omissions = find_omissions(
      chats, evidence.training ? recorded_among(trained, evidence.training->candidates) : decltype(chats)(),
      evidence.labelling);
  const std::vector<double> losses = excess_of(chats, &Visit::mean_loss);
  const std::vector<double> worst = excess_of(chats, &Visit::most_surprise);
  std::vector<double> scores;
  scores.reserve(chats.size());
  for (size_t i = 0; i < chats.size(); ++i)
    scores.push_back(std::max(losses[i], (losses[i] + worst[i]) / 2) +
                     (omission_weight * std::pow(omissions[i].score, 2)));
  standardize(scores, 1);
  found->verdicts.resize(evidence.count);
  for (size_t i = 0; i < chats.size(); ++i)
    found->verdicts[chats[i] - found->histories.data()] = {scores[i], losses[i], worst[i], omissions[i]};
  found->shared_start = shared_start_of(chats);
  return found;
}

bool is_worth_naming(const Omission& omission) { return omission.score >= 0.45; }

}  // namespace

Ranking rank_chats(const Evidence& evidence) {
  const std::shared_ptr<const Findings> found = judge_chats(evidence);
  if (!found) return rank_by_loss(evidence);
  const Labelling& labelling = evidence.labelling;
  Ranking ranking{.shown_score_meaning = "deviations above the usual chat"};
  for (const int64_t index : evidence.candidates) {
    const double score = found->verdicts[index].score;
    ranking.suspects.push_back({.index = index, .score = score, .flagged = score > flagged_from});
  }
  ranking.sort_by_score();
  const auto of_worst_token = [found, &labelling](int32_t Token::* which) {
    return [found, &labelling, which](const Suspect& chat) {
      const Token* token = found->worst_token(chat.index);
      return token != nullptr ? labelling.class_name(token->*which) : "";
    };
  };
  ranking.label = of_worst_token(&Token::label);
  ranking.suggestion = of_worst_token(&Token::expected);
  const auto omitted = [found](const Suspect& chat) {
    const Omission& omission = found->verdicts[chat.index].omission;
    return is_worth_naming(omission) ? omission.token : -1;
  };
  ranking.details = {
      {"omitted", [omitted, &labelling](const Suspect& chat) { return labelling.class_name(omitted(chat)); }}};
  ranking.columns = {{"excess_loss", [found](const Suspect& chat) { return found->verdicts[chat.index].loss; }},
                     {"worst_token", [found](const Suspect& chat) { return found->verdicts[chat.index].worst_token; }},
                     {"omission", [found](const Suspect& chat) {
                        const Verdict& verdict = found->verdicts[chat.index];
                        return std::isnan(verdict.score) ? verdict.score : verdict.omission.score;
                      }}};
  ranking.preview = [found, omitted, &labelling](const Suspect& chat, const sluice_sample& sample) {
    return card_of(sample, {found->histories[chat.index].tokens, omitted(chat), found->shared_start}, labelling);
  };
  return ranking;
}

Ranking rank_tokens(const Evidence& evidence) {
  const std::shared_ptr<const Findings> found = judge_chats(evidence);
  if (!found) return {.missing_signal = "tokens"};
  Ranking ranking;
  for (const int64_t index : evidence.candidates) {
    const std::vector<Token>& tokens = found->histories[index].tokens;
    const bool is_in_doubt = found->verdicts[index].score > flagged_from;
    for (const Token& token : tokens) {
      ranking.suspects.push_back({.index = index,
                                  .instance = token.place,
                                  .label = token.label,
                                  .suggested = token.expected,
                                  .score = token.surprise(),
                                  .flagged = is_in_doubt && token.surprise() > surprising_from,
                                  .is_acceptable = false,
                                  .finding = static_cast<size_t>(&token - tokens.data())});
    }
  }
  ranking.sort_by_score();
  ranking.show_classes(evidence.labelling);
  const auto of = [found](float Token::* figure) {
    return [found, figure](const Suspect& one) { return found->histories[one.index].tokens[one.finding].*figure; };
  };
  ranking.columns = {{"loss", of(&Token::loss)},
                     {"entropy", of(&Token::entropy)},
                     {"suggested_confidence", of(&Token::expected_probability)}};
  return ranking;
}

}  // namespace sluice::chats
