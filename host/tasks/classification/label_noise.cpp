#include "tasks/classification/label_noise.hpp"

#include <numeric>

namespace sluice {
namespace {

/// The samples that the model puts most firmly in a class are taken to be of it, whatever their labels say.
constexpr double anchor_part = 0.15;
constexpr size_t least_anchors = 20;
/// A pair of classes stands out if its rate is twice the background and this much more, beyond counting noise.
constexpr double least_excess = 0.004;
constexpr int unmixing_rounds = 3;
/// A mean over epochs is less sure than it should be.
constexpr double sharpening = 1.5;

Share likeliest(const ClassHistory::Shares& shares) { return std::ranges::max(shares, {}, &Share::probability); }

ClassHistory::Shares raised(ClassHistory::Shares shares, double power) {
  if (power == 1) return shares;
  float total = 0;
  for (Share& share : shares) {
    share.probability = std::pow(share.probability, static_cast<float>(power));
    total += share.probability;
  }
  for (Share& share : shares) share.probability /= total;
  return shares;
}

std::vector<const ClassHistory*> choose_anchors(const std::vector<ClassHistory>& histories, int64_t classes) {
  std::vector<std::vector<std::pair<float, const ClassHistory*>>> members(classes);
  for (const ClassHistory& history : histories) {
    if (history.empty()) continue;
    const Share top = likeliest(history.mean_shares());
    members.at(top.label).emplace_back(-top.probability, &history);
  }
  std::vector<const ClassHistory*> anchors;
  for (auto& own : members) {
    std::ranges::sort(own);
    const auto wanted = std::max(least_anchors, static_cast<size_t>(anchor_part * static_cast<double>(own.size())));
    for (size_t i = 0; i < std::min(wanted, own.size()); ++i) anchors.push_back(own[i].second);
  }
  return anchors;
}

/// After a short run a model is right more often than its probabilities say. Returns the power that makes it about as
/// sure of the anchors as it is right about them.
double calibrating_power(const std::vector<const ClassHistory*>& anchors) {
  constexpr double surest = 0.97;
  constexpr int most_quarters = 16;
  const auto mean = [&](const auto& of) {
    return std::transform_reduce(anchors.begin(), anchors.end(), 0.0, std::plus(), of) /
           static_cast<double>(anchors.size());
  };
  const double right =
      mean([](const ClassHistory* a) { return likeliest(a->mean_shares()).label == a->label() ? 1.0 : 0.0; });
  int quarters = 4;
  const auto sureness = [&](const ClassHistory* a) -> double {
    return likeliest(raised(a->mean_shares(), quarters / 4.0)).probability;
  };
  while (quarters < most_quarters && mean(sureness) < surest * right) ++quarters;
  return quarters / 4.0;
}

}  // namespace

LabelNoise::LabelNoise(const std::vector<ClassHistory>& histories, int64_t classes) {
  const std::vector<const ClassHistory*> chosen = choose_anchors(histories, classes);
  power_ = calibrating_power(chosen);
  std::vector<std::map<int32_t, double>> counts(classes);
  for (const ClassHistory* anchor : chosen) ++counts[likeliest(anchor->mean_shares()).label][anchor->label()];
  std::vector<double> anchors;
  double mistakes = 1;  // one made up, so that clean anchors do not rule every error out
  for (int32_t c = 0; c < classes; ++c) {
    anchors.push_back(0);
    for (const auto& [given, count] : counts[c]) {
      anchors[c] += count;
      if (given != c) mistakes += count;
    }
  }
  double chances = (std::accumulate(anchors.begin(), anchors.end(), 0.0) + 2) * static_cast<double>(classes - 1);
  // Each pair that gets a rate of its own lowers the background, against which further pairs may stand out.
  const auto separate_outstanding_pairs = [&] {
    const size_t known = rates_.size();
    background_ = mistakes / chances;
    for (int32_t c = 0; c < classes; ++c) {
      const double expected = background_ * anchors[c];
      for (const auto& [given, count] : counts[c]) {
        const bool stands_out = count > (2 * expected) + (3 * std::sqrt(expected)) + 1 + (least_excess * anchors[c]);
        if (given == c || !stands_out || rates_.contains({c, given})) continue;
        rates_[{c, given}] = count / anchors[c];
        mistakes -= count;
        chances -= anchors[c];
      }
    }
    return rates_.size() > known;
  };
  while (separate_outstanding_pairs()) {
  }
  kept_.assign(classes, 1 - (background_ * static_cast<double>(classes - 1)));
  for (const auto& [pair, own] : rates_) kept_[pair.first] -= own - background_;
  for (double& kept : kept_) kept = std::max(kept, background_);
}

double LabelNoise::rate(int32_t truth, int32_t given) const {
  if (truth == given) return kept_.at(truth);
  const auto found = rates_.find({truth, given});
  return found != rates_.end() ? found->second : background_;
}

LabelNoise::Verdict LabelNoise::judge(const ClassHistory& history) const {
  constexpr size_t size = std::tuple_size_v<ClassHistory::Shares>;
  constexpr double tiny = 1e-30;
  const ClassHistory::Shares seen = raised(history.mean_shares(), power_);
  std::array<std::array<double, size>, size> rates{};
  std::array<double, size> truth{};
  for (size_t a = 0; a < size; ++a) {
    truth[a] = seen[a].probability + tiny;
    for (size_t b = 0; b < size; ++b)
      rates[a][b] = seen[a].label < 0 || seen[b].label < 0 ? 0 : rate(seen[a].label, seen[b].label);
  }
  // The model has learnt the chances of the noisy labels. Expectation maximization takes the noise back out.
  for (int round = 0; round < unmixing_rounds; ++round) {
    std::array<double, size> mixed{};
    for (size_t a = 0; a < size; ++a) {
      for (size_t b = 0; b < size; ++b) mixed[b] += truth[a] * rates[a][b];
    }
    for (size_t a = 0; a < size; ++a) {
      double support = 0;
      for (size_t b = 0; b < size; ++b) support += rates[a][b] * seen[b].probability / (mixed[b] + tiny);
      truth[a] *= support;
    }
  }
  std::array<double, size> posterior{};
  for (size_t a = 0; a < size; ++a) posterior[a] = std::pow(truth[a], sharpening) * rates[a][0];
  const double wrong = std::accumulate(posterior.begin() + 1, posterior.end(), tiny);
  return {std::log(wrong / (posterior[0] + tiny)),
          seen[std::max_element(posterior.begin() + 1, posterior.end()) - posterior.begin()].label};
}

size_t best_cut(const std::vector<double>& chances) {
  constexpr double least_chance = 0.25;  // so that clean data gets no flags, rather than the least bad ones
  const double errors = std::accumulate(chances.begin(), chances.end(), 0.0);
  double found = 0;
  size_t flagged = 0;
  // One more flag raises the expected F1 exactly while its chance is above half of that F1.
  while (flagged < chances.size() &&
         chances[flagged] > std::max(least_chance, found / (static_cast<double>(flagged) + errors)))
    found += chances[flagged++];
  return flagged;
}

void flag_by_log_odds(Ranking& ranking) {
  ranking.sort_by_score();
  std::vector<double> chances;
  for (const Suspect& suspect : ranking.suspects) {
    if (!std::isnan(suspect.score)) chances.push_back(1 / (1 + std::exp(-suspect.score)));
  }
  for (Suspect& suspect : std::span(ranking.suspects).first(best_cut(chances))) suspect.flagged = true;
}

void warn_if_too_few_rows(int32_t most_rows) {
  constexpr int least_epochs = 3;
  if (most_rows < least_epochs) {
    warn("no sample has been recorded ", least_epochs,
         " times yet, so the ranking and its flags are unreliable; train for longer");
  }
}

}  // namespace sluice
