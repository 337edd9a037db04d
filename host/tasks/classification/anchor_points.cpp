#include "tasks/classification/anchor_points.hpp"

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

TopProbabilities raised(TopProbabilities top, double power) {
  if (power == 1) return top;
  float total = 0;
  for (ClassProbability& each : top) {
    each.probability = std::pow(each.probability, static_cast<float>(power));
    total += each.probability;
  }
  for (ClassProbability& each : top) each.probability /= total;
  return top;
}

/// After a short run a model is right more often than its probabilities say. Returns the power that makes it about as
/// sure of the anchors as it is right about them.
double calibrating_power(const std::vector<const TopProbabilities*>& anchors) {
  constexpr double surest = 0.97;
  constexpr int most_quarters = 16;
  const auto mean = [&](const auto& of) {
    return std::transform_reduce(anchors.begin(), anchors.end(), 0.0, std::plus(), of) /
           static_cast<double>(anchors.size());
  };
  const double right = mean([](const TopProbabilities* anchor) { return disagrees(*anchor) ? 0.0 : 1.0; });
  int quarters = 4;
  const auto sureness = [&](const TopProbabilities* anchor) -> double {
    return likeliest(raised(*anchor, quarters / 4.0)).probability;
  };
  while (quarters < most_quarters && mean(sureness) < surest * right) ++quarters;
  return quarters / 4.0;
}

std::vector<double> label_frequencies(const std::vector<TopProbabilities>& predictions, int64_t classes) {
  const auto judged = static_cast<double>(predictions.size());
  std::vector<double> frequencies(classes);
  for (const TopProbabilities& prediction : predictions) frequencies.at(prediction[0].label) += 1 / judged;
  return frequencies;
}

}  // namespace

std::vector<const TopProbabilities*> surest_of_each_class(const std::vector<TopProbabilities>& predictions,
                                                          int64_t classes, double part) {
  constexpr size_t least = 20;
  std::vector<std::vector<std::pair<float, const TopProbabilities*>>> members(classes);
  for (const TopProbabilities& prediction : predictions) {
    const ClassProbability top = likeliest(prediction);
    members.at(top.label).emplace_back(-top.probability, &prediction);
  }
  std::vector<const TopProbabilities*> surest;
  for (auto& own : members) {
    std::ranges::sort(own);
    const auto wanted = std::max(least, static_cast<size_t>(part * static_cast<double>(own.size())));
    for (size_t i = 0; i < std::min(wanted, own.size()); ++i) surest.push_back(own[i].second);
  }
  return surest;
}

/// The surest samples, counted.
struct AnchorNoise::Anchors {
  Anchors(const std::vector<const TopProbabilities*>& chosen, int64_t classes)
      : total(static_cast<double>(chosen.size())), of_class(classes), right(classes) {
    for (const TopProbabilities* anchor : chosen) {
      const int32_t truth = likeliest(*anchor).label;
      ++of_class[truth];
      if (disagrees(*anchor)) {
        ++mistakes[{truth, anchor->front().label}];
      } else {
        ++right[truth];
      }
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

AnchorNoise::AnchorNoise(const std::vector<TopProbabilities>& predictions, int64_t classes) {
  const std::vector<const TopProbabilities*> chosen = surest_of_each_class(predictions, classes, anchor_part);
  const Anchors anchors(chosen, classes);
  const std::vector<double> frequencies = label_frequencies(predictions, classes);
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
void AnchorNoise::separate_outstanding_pairs(const Anchors& anchors) {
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
void AnchorNoise::share_out_background(const Anchors& anchors, const std::vector<double>& frequencies) {
  std::vector<double> attracted(frequencies.size());
  for (const auto& [pair, count] : anchors.mistakes) attracted[pair.second] += rates_.contains(pair) ? 0 : count;
  for (size_t c = 0; c < frequencies.size(); ++c) {
    const double by_size = 2 * frequencies[c] * static_cast<double>(frequencies.size());
    const double by_anchors = attracted[c] / ((background_ * (anchors.total - anchors.of_class[c])) + 1);
    background_into_.push_back(background_ * std::min(1.0, std::max(by_size, by_anchors)));
  }
}

double AnchorNoise::rate(int32_t truth, int32_t given) const {
  if (truth == given) return kept_.at(truth);
  const auto found = rates_.find({truth, given});
  return found != rates_.end() ? found->second : background_into_.at(given);
}

TopProbabilities AnchorNoise::calibrated(const TopProbabilities& prediction) const {
  return raised(prediction, power_);
}

AnchorNoise::Verdict AnchorNoise::judge(const TopProbabilities& prediction) const {
  constexpr size_t size = std::tuple_size_v<TopProbabilities>;
  constexpr double tiny = 1e-30;
  const TopProbabilities seen = calibrated(prediction);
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
  const auto best = std::max_element(posterior.begin() + 1, posterior.end()) - posterior.begin();
  return {std::log(wrong / (posterior[0] + tiny)), seen[best].label, posterior[best] / wrong};
}

}  // namespace sluice
