#include "tasks/classification/label_noise.hpp"

#include <cmath>
#include <numeric>
#include <utility>

namespace sluice {
namespace {

constexpr double anchor_part = 0.15;
/// A pair of classes stands out if its rate is twice the background and this much more, beyond counting noise.
constexpr double least_excess = 0.004;
constexpr double least_mistakes_of_pair = 4;
constexpr int unmixing_rounds = 3;
/// A mean over epochs is less sure than it should be.
constexpr double sharpening = 1.5;

Shares raised(Shares shares, double power) {
  if (power == 1) return shares;
  float total = 0;
  for (Share& share : shares) {
    share.probability = std::pow(share.probability, static_cast<float>(power));
    total += share.probability;
  }
  for (Share& share : shares) share.probability /= total;
  return shares;
}

/// After a short run a model is right more often than its probabilities say. Returns the power that makes it about as
/// sure of the anchors as it is right about them.
double calibrating_power(const std::vector<const Shares*>& anchors) {
  constexpr double surest = 0.97;
  constexpr int most_quarters = 16;
  const auto mean = [&](const auto& of) {
    return std::transform_reduce(anchors.begin(), anchors.end(), 0.0, std::plus(), of) /
           static_cast<double>(anchors.size());
  };
  const double right = mean([](const Shares* anchor) { return disagrees(*anchor) ? 0.0 : 1.0; });
  int quarters = 4;
  const auto sureness = [&](const Shares* anchor) -> double {
    return likeliest(raised(*anchor, quarters / 4.0)).probability;
  };
  while (quarters < most_quarters && mean(sureness) < surest * right) ++quarters;
  return quarters / 4.0;
}

std::vector<double> label_frequencies(const std::vector<Shares>& opinions, int64_t classes) {
  const auto judged = static_cast<double>(std::ranges::count_if(opinions, is_judged));
  std::vector<double> frequencies(classes);
  for (const Shares& opinion : opinions) {
    if (is_judged(opinion)) frequencies.at(opinion[0].label) += 1 / judged;
  }
  return frequencies;
}

}  // namespace

std::vector<const Shares*> surest_of_each_class(const std::vector<Shares>& opinions, int64_t classes, double part) {
  constexpr size_t least = 20;
  std::vector<std::vector<std::pair<float, const Shares*>>> members(classes);
  for (const Shares& opinion : opinions) {
    if (!is_judged(opinion)) continue;
    const Share top = likeliest(opinion);
    members.at(top.label).emplace_back(-top.probability, &opinion);
  }
  std::vector<const Shares*> surest;
  for (auto& own : members) {
    std::ranges::sort(own);
    const auto wanted = std::max(least, static_cast<size_t>(part * static_cast<double>(own.size())));
    for (size_t i = 0; i < std::min(wanted, own.size()); ++i) surest.push_back(own[i].second);
  }
  return surest;
}

/// The surest samples, counted.
struct LabelNoise::Anchors {
  Anchors(const std::vector<const Shares*>& chosen, int64_t classes)
      : total(static_cast<double>(chosen.size())), of_class(classes), right(classes) {
    for (const Shares* anchor : chosen) {
      const int32_t truth = likeliest(*anchor).label;
      ++of_class[truth];
      ++(disagrees(*anchor) ? mistakes[{truth, anchor->front().label}] : right[truth]);
    }
  }

  /// Cohen's kappa within each class, averaged.
  double agreement(const std::vector<double>& frequencies) const {
    double sum = 0;
    int count = 0;
    for (size_t c = 0; c < of_class.size(); ++c) {
      if (of_class[c] == 0) continue;
      sum += ((right[c] / of_class[c]) - frequencies[c]) / std::max(1 - frequencies[c], 1e-6);
      ++count;
    }
    return sum / count;
  }

  double total;
  std::vector<double> of_class;
  std::vector<double> right;
  std::map<Pair, double> mistakes;  ///< by class, then label
};

LabelNoise::LabelNoise(const std::vector<Shares>& opinions, int64_t classes) {
  const std::vector<const Shares*> chosen = surest_of_each_class(opinions, classes, anchor_part);
  const Anchors anchors(chosen, classes);
  const std::vector<double> frequencies = label_frequencies(opinions, classes);
  power_ = calibrating_power(chosen);
  agreement_ = anchors.agreement(frequencies);
  separate_outstanding_pairs(anchors);
  share_out_background(anchors, frequencies);

  const double all_into = std::reduce(background_into_.begin(), background_into_.end());
  for (const double into : background_into_) kept_.push_back(1 - all_into + into);
  for (const auto& [pair, own] : rates_) kept_[pair.first] -= own - background_into_[pair.second];
  for (double& kept : kept_) kept = std::max(kept, background_);
}

/// Each pair that gets a rate of its own lowers the background, against which further pairs may stand out.
void LabelNoise::separate_outstanding_pairs(const Anchors& anchors) {
  // One is made up, so that clean anchors do not rule every error out.
  double mistakes = 1 + anchors.total - std::reduce(anchors.right.begin(), anchors.right.end());
  double chances = (anchors.total + 2) * static_cast<double>(std::max<size_t>(anchors.of_class.size() - 1, 1));
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    background_ = mistakes / chances;
    for (const auto& [pair, count] : anchors.mistakes) {
      const double of_class = anchors.of_class[pair.first];
      const double expected = background_ * of_class;
      const bool stands_out = count > (2 * expected) + (3 * std::sqrt(expected)) + 1 + (least_excess * of_class);
      if (!stands_out || count < least_mistakes_of_pair || rates_.contains(pair)) continue;
      rates_[pair] = count / of_class;
      mistakes -= count;
      chances -= of_class;
      has_grown = true;
    }
  }
}

/// At the common rate, mistakes from other classes would outnumber a rare class's own samples, and it would be flagged
/// whole. So it gets less, unless the anchors show that it does attract mistakes.
void LabelNoise::share_out_background(const Anchors& anchors, const std::vector<double>& frequencies) {
  std::vector<double> attracted(frequencies.size());
  for (const auto& [pair, count] : anchors.mistakes) attracted[pair.second] += rates_.contains(pair) ? 0 : count;
  for (size_t c = 0; c < frequencies.size(); ++c) {
    const double by_size = 2 * frequencies[c] * static_cast<double>(frequencies.size());
    const double by_anchors = attracted[c] / ((background_ * (anchors.total - anchors.of_class[c])) + 1);
    background_into_.push_back(background_ * std::min(1.0, std::max(by_size, by_anchors)));
  }
}

double LabelNoise::rate(int32_t truth, int32_t given) const {
  if (truth == given) return kept_.at(truth);
  const auto found = rates_.find({truth, given});
  return found != rates_.end() ? found->second : background_into_.at(given);
}

Shares LabelNoise::calibrated(const Shares& opinion) const { return raised(opinion, power_); }

LabelNoise::Verdict LabelNoise::judge(const Shares& opinion) const {
  constexpr size_t size = std::tuple_size_v<Shares>;
  constexpr double tiny = 1e-30;
  const Shares seen = calibrated(opinion);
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

}  // namespace sluice
