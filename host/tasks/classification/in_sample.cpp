#include "tasks/classification/in_sample.hpp"

#include "tasks/classification/anchor_points.hpp"
#include "tasks/noise/embedded_samples.hpp"
#include "tasks/noise/flags.hpp"

namespace sluice {
namespace {

/// Class weights tilt a model's probabilities, and so does a short run on rare classes. This scales each class's until
/// their mean is its frequency (Saerens, Latinne and Decaestecker).
void correct_priors(std::vector<TopProbabilities>& predictions, int64_t classes) {
  constexpr int rounds = 8;
  constexpr double prior_count = 5;
  std::vector<double> given(classes, prior_count);
  for (const TopProbabilities& top : predictions) ++given[top[0].label];
  for (int round = 0; round < rounds; ++round) {
    std::vector<double> predicted(classes, prior_count);
    for (const TopProbabilities& top : predictions) {
      for (const auto [label, probability] : top) {
        if (label >= 0) predicted[label] += probability;
      }
    }
    for (TopProbabilities& top : predictions) {
      float total = 1e-30F;
      for (auto& [label, probability] : top) {
        if (label >= 0) total += probability *= static_cast<float>(given[label] / predicted[label]);
      }
      for (ClassProbability& each : top) each.probability /= total;
    }
  }
}

/// A model's own mistakes thin out as its disagreement gets firmer. Labels beyond a gap are therefore wrong.
double share_beyond_a_gap(const std::vector<TopProbabilities>& predictions, const AnchorNoise& noise) {
  constexpr float gap = 0.5F;
  std::vector<float> leads;
  leads.reserve(predictions.size());
  for (const TopProbabilities& top : predictions) leads.push_back(lead_of_rival(noise.calibrated(top)));
  const auto above = [&](float least) {
    return std::ranges::count_if(leads, [&](float lead) { return lead > least; });
  };
  int64_t most = 0;
  for (const float edge : {0.1F, 0.3F, 0.5F}) most = std::max(most, above(edge) - (above(edge - gap) - above(edge)));
  return static_cast<double>(most) / static_cast<double>(leads.size());
}

/// People get the surest samples wrong less often than others, and a model that memorizes is surest of those that it
/// agrees with. So the share of wrong labels is `factor` times that among them.
double share_by_surest(const std::vector<TopProbabilities>& predictions, int64_t classes, double factor) {
  constexpr double surest_part = 0.3;
  constexpr double most_of_disagreements = 0.7;  // the model makes mistakes too
  const std::vector<const TopProbabilities*> surest = surest_of_each_class(predictions, classes, surest_part);
  const auto wrong = std::ranges::count_if(surest, [](const TopProbabilities* top) { return disagrees(*top); });
  const auto disagreements = static_cast<double>(std::ranges::count_if(predictions, disagrees));
  return std::min(factor * static_cast<double>(wrong) / static_cast<double>(surest.size()),
                  most_of_disagreements * disagreements / static_cast<double>(predictions.size()));
}

}  // namespace

Verdicts judge_in_sample(const Evidence& evidence, const ClassHistories& histories) {
  constexpr double least_agreement = 0.25;
  constexpr double most_slips_of_outcomes = 0.1;
  const int64_t classes = evidence.labelling.class_count();
  std::vector<int64_t> indices;
  std::vector<TopProbabilities> predictions;
  for (int64_t index = 0; index < evidence.count; ++index) {
    if (histories.samples[index].empty()) continue;
    indices.push_back(index);
    predictions.push_back(histories.samples[index].mean_probabilities());
  }
  correct_priors(predictions, classes);
  const AnchorNoise noise(predictions, classes);

  std::vector<Judgement> judgements;
  judgements.reserve(indices.size());
  ClassOverlap overlap(classes);
  Recognition recognition(classes);
  double by_anchors = 0;
  for (size_t row = 0; row < indices.size(); ++row) {
    const auto [log_odds, rival, share_of_rival] = noise.judge(predictions[row]);
    judgements.push_back({indices[row], predictions[row][0].label, rival, log_odds, share_of_rival});
    recognition.add(predictions[row][0].label, !disagrees(predictions[row]));
    by_anchors += probability_at(log_odds) / static_cast<double>(indices.size());
    for (const auto [label, probability] : noise.calibrated(predictions[row])) {
      if (label >= 0) overlap.add(label, probability);
    }
  }
  const double beyond_a_gap = share_beyond_a_gap(predictions, noise);
  LabelQuality quality{.slips = std::max(by_anchors, beyond_a_gap),
                       .is_informative = noise.agreement() >= least_agreement,
                       .unlearnt = recognition.classes_under(0.25)};
  // Even the surest outcomes go the other way now and then, so there the anchors say nothing of mistakes.
  quality.are_outcomes = has_table_inputs(evidence) && overlap.is_wide() && 2 * beyond_a_gap < by_anchors &&
                         by_anchors <= most_slips_of_outcomes;
  if (quality.are_outcomes) {
    quality.slips = std::max(beyond_a_gap, 1e-6);
  } else {
    const double factor = evidence.is_trained_on() ? 4 * histories.memorized : 1.5;
    quality.further_errors = std::max(0.0, share_by_surest(predictions, classes, factor) - quality.slips);
  }
  return calibrate(judgements, quality, classes, evidence.count);
}

}  // namespace sluice
