#include "tasks/classification/verdicts.hpp"

#include <algorithm>
#include <numeric>

#include "tasks/noise/flags.hpp"

namespace sluice {
namespace {

/// By given label: the most that may be added to the log-odds. It holds down those whose right samples look wrong.
std::vector<double> limits_of_labels(const std::vector<Judgement>& judgements, const LabelQuality& quality,
                                     int64_t classes) {
  constexpr double most_wrong = 0.1;
  std::vector<std::vector<double>> by_label(classes);
  for (const Judgement& each : judgements) by_label[each.label].push_back(each.log_odds);
  std::vector<double> limits(classes, HUGE_VAL);
  for (int32_t label = 0; label < classes; ++label) {
    if (quality.are_outcomes || std::ranges::binary_search(quality.unlearnt, label))
      limits[label] = shift_for(by_label[label], most_wrong);
  }
  return limits;
}

}  // namespace

std::vector<int32_t> Recognition::classes_under(double share) const {
  std::vector<int32_t> found;
  for (int32_t label = 0; label < std::ssize(given_); ++label) {
    if (predicted_[label] < share * given_[label]) found.push_back(label);
  }
  return found;
}

std::vector<int32_t> Recognition::scarce_classes_under(double share) const {
  const double mean = std::reduce(given_.begin(), given_.end()) / static_cast<double>(given_.size());
  std::vector<int32_t> found = classes_under(share);
  std::erase_if(found, [&](int32_t label) { return given_[label] >= std::max(50.0, mean / 3); });
  return found;
}

std::vector<int32_t> Recognition::lone_classes() const {
  std::vector<int32_t> found = classes_under(1);
  std::erase_if(found, [&](int32_t label) { return given_[label] > 2; });
  return found;
}

double Recognition::relative_error() const {
  const double all = std::reduce(given_.begin(), given_.end());
  return (all - std::reduce(predicted_.begin(), predicted_.end())) / (all - std::ranges::max(given_));
}

bool ClassOverlap::is_wide() const {
  double total = 0;
  for (size_t c = 0; c < sizes_.size(); ++c) total += impurities_[c] / (sizes_[c] + 1);
  return total > 0.15 * static_cast<double>(sizes_.size());
}

Verdicts calibrate(const std::vector<Judgement>& judgements, const LabelQuality& quality, int64_t classes,
                   int64_t samples) {
  std::vector<double> log_odds(judgements.size());
  std::ranges::transform(judgements, log_odds.begin(), &Judgement::log_odds);
  const double shift = shift_for(log_odds, quality.slips + quality.further_errors);
  const double shift_for_slips = shift_for(log_odds, quality.slips);
  const std::vector<double> limits = limits_of_labels(judgements, quality, classes);
  // That the suggestion is the true class, against the label.
  const auto of_suggestion = [&](const Judgement& each, double by) {
    return each.log_odds + std::min(by, limits[each.label]) + std::log(each.share_of_rival);
  };
  std::ranges::transform(judgements, log_odds.begin(),
                         [&](const Judgement& each) { return of_suggestion(each, shift); });
  const double least = least_accepted(log_odds, quality.slips + quality.evident_errors);
  const double certain = std::log(10);

  Verdicts verdicts{std::vector<Verdict>(samples), quality.is_informative, quality.are_outcomes};
  for (const Judgement& each : judgements) {
    if (each.index < 0) continue;
    const double probability = probability_at(each.log_odds + std::min(shift, limits[each.label]));
    verdicts.samples[each.index] = {
        each.log_odds + shift, static_cast<float>(probability), each.rival,
        of_suggestion(each, shift) > least || of_suggestion(each, shift_for_slips) > certain};
  }
  return verdicts;
}

}  // namespace sluice
