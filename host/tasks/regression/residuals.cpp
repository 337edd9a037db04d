#include "tasks/regression/residuals.hpp"

#include <cmath>
#include <numbers>
#include <numeric>
#include <tuple>

#include "tasks/noise/flags.hpp"
#include "tasks/quantile.hpp"

namespace sluice {
namespace {

constexpr double deviations_per_median = 1.4826;

/// The density of Student's t, which stays above 0.
double student(double x, double freedom) {
  const double peak = std::tgamma((freedom + 1) / 2) / std::tgamma(freedom / 2) / std::sqrt(freedom * std::numbers::pi);
  return std::max(peak * std::pow(1 + (x * x / freedom), -(freedom + 1) / 2), 1e-200);
}

/// Where the labels lie.
struct LabelSpread {
  explicit LabelSpread(const std::vector<Residual>& residuals) {
    std::vector<double> labels(residuals.size());
    std::ranges::transform(residuals, labels.begin(), &Residual::label);
    middle = quantile_of(labels, 0.5);
    for (double& label : labels) label = std::abs(label - middle);
    // Most labels may be the same, as with counts that are mostly 0.
    for (const double share : {0.5, 0.9, 1.0}) {
      if (scale == 0) scale = deviations_per_median * quantile_of(labels, share);
    }
    if (scale == 0) scale = 1;
  }

  // Densities of labels that have nothing to do with their samples.

  double like_another(double label, double freedom) const { return student(distance(label), freedom) / scale; }
  /// Off by any of six orders of magnitude.
  double of_any_size(double label) const { return 1 / (2 * std::log(1e6) * (1 + distance(label)) * scale); }
  double distance(double label) const { return std::abs(label - middle) / scale; }

  double middle;
  double scale = 0;
};

/// Each label's density if it is right and if it is wrong, and the share that is wrong.
struct Mixture {
  /// Fits the share by expectation maximization, with the prior of the noise model for classes.
  Mixture(std::vector<double> right, std::vector<double> wrong)
      : if_right(std::move(right)), if_wrong(std::move(wrong)) {
    for (int round = 0; round < 30; ++round) {
      double count = 0.5;
      for (size_t i = 0; i < if_right.size(); ++i) count += share * if_wrong[i] / density(i);
      share = count / static_cast<double>(if_right.size() + 30);
    }
    for (size_t i = 0; i < if_right.size(); ++i) log_likelihood += std::log(density(i));
  }

  double density(size_t i) const { return ((1 - share) * if_right[i]) + (share * if_wrong[i]); }

  std::vector<double> if_right;
  std::vector<double> if_wrong;
  double share = 0.02;
  double log_likelihood = 0;
};

}  // namespace

std::vector<double> local_scales(const std::vector<Residual>& residuals) {
  const int64_t count = std::ssize(residuals);
  const int64_t window = std::min(count, std::max<int64_t>(200, std::llround(2 * std::sqrt(count))));
  const int64_t stride = std::max<int64_t>(1, window / 8);
  const double least = 1e-3 * LabelSpread(residuals).scale;
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t i) { return residuals[i].prediction; });
  std::vector<double> scales(count);
  std::vector<double> sizes(window);
  for (int64_t first = 0; first < count; first += stride) {
    const int64_t start = std::clamp<int64_t>(first - ((window - stride) / 2), 0, count - window);
    for (int64_t i = 0; i < window; ++i) sizes[i] = residuals[order[start + i]].size;
    const double scale = std::max(deviations_per_median * quantile_of(sizes, 0.5), least);
    for (int64_t i = first; i < std::min(first + stride, count); ++i) scales[order[i]] = scale;
  }
  return scales;
}

AmountVerdicts judge_amounts(const std::vector<Residual>& residuals) {
  constexpr size_t most_tried = 10'000;
  constexpr double most_mistakes = 0.05;
  if (residuals.empty()) return {};
  const LabelSpread spread(residuals);
  const std::vector<double> scales = local_scales(residuals);
  const auto mixture_of = [&](size_t count, double freedom, double width) {
    std::vector<double> if_right(count);
    std::vector<double> if_wrong(count);
    for (size_t i = 0; i < count; ++i) {
      if_right[i] = student(residuals[i].size / scales[i] / width, freedom) / scales[i] / width;
      if_wrong[i] = (spread.like_another(residuals[i].label, 1) + spread.of_any_size(residuals[i].label)) / 2;
    }
    return Mixture(if_right, if_wrong);
  };
  std::tuple best(-HUGE_VAL, 3.0, 1.0);
  for (const double freedom : {3, 4, 6, 10, 30}) {
    for (const double width : {0.5, 0.6, 0.7, 0.85, 1.0})
      best = std::max(
          best, {mixture_of(std::min(residuals.size(), most_tried), freedom, width).log_likelihood, freedom, width});
  }
  Mixture mixture = mixture_of(residuals.size(), std::get<1>(best), std::get<2>(best));

  AmountVerdicts verdicts{.are_outcomes = mixture.share > most_mistakes};
  if (verdicts.are_outcomes) {
    for (size_t i = 0; i < residuals.size(); ++i) {
      mixture.if_right[i] = std::lerp(mixture.if_right[i], spread.like_another(residuals[i].label, 3), mixture.share);
      mixture.if_wrong[i] = spread.of_any_size(residuals[i].label);
    }
    mixture = Mixture(mixture.if_right, mixture.if_wrong);
  }
  for (size_t i = 0; i < residuals.size(); ++i)
    verdicts.log_odds.push_back(
        std::log(mixture.share * mixture.if_wrong[i] / ((1 - mixture.share) * mixture.if_right[i])));
  return verdicts;
}

}  // namespace sluice
