#include "analysis/suspects.hpp"

#include "analysis/label_noise.hpp"

namespace sluice {
namespace {

void sort_by_score(std::vector<Suspect>& suspects) {
  std::ranges::stable_sort(suspects, std::greater(),
                           [](const Suspect& s) { return std::isnan(s.score) ? -HUGE_VAL : s.score; });
}

double median(std::vector<double> values) {
  std::ranges::nth_element(values, values.begin() + (std::ssize(values) / 2));
  return values[values.size() / 2];
}

/// The usual losses of some samples. It works on their roots, which for a squared error are the residuals.
class UsualLoss {
 public:
  static constexpr double flagged_from = 4;

  explicit UsualLoss(std::span<const Suspect> suspects) {
    std::vector<double> roots;
    for (const Suspect& suspect : suspects) {
      if (!std::isnan(suspect.score)) roots.push_back(root(suspect.score));
    }
    if (roots.empty()) return;
    middle_ = median(roots);
    for (double& value : roots) value = std::abs(value - middle_);
    deviation_ = std::max(1.4826 * median(roots), 1e-12);
  }

  /// In robust standard deviations.
  double excess(double loss) const { return (root(loss) - middle_) / deviation_; }

 private:
  static double root(double loss) { return std::sqrt(std::max(loss, 0.0)); }

  double middle_ = 0;
  double deviation_ = 1;
};

void flag_outliers(std::vector<Suspect>& suspects) {
  const UsualLoss usual(suspects);
  for (Suspect& suspect : suspects) suspect.flagged = usual.excess(suspect.score) > UsualLoss::flagged_from;
}

void flag_label_errors(std::vector<Suspect>& suspects, const std::vector<ClassHistory>& histories, int64_t classes) {
  constexpr int least_epochs = 3;
  if (std::ranges::max(histories, {}, &ClassHistory::rows).rows() < least_epochs) {
    warn("no sample has been recorded ", least_epochs,
         " times yet, so the ranking and its flags are unreliable; train for longer");
  }
  const LabelNoise noise(histories, classes);
  for (Suspect& suspect : suspects) {
    const ClassHistory& history = histories[suspect.index];
    const auto [log_odds, suggested] = history.empty() ? LabelNoise::Verdict{NAN, -1} : noise.judge(history);
    suspect = {suspect.index, {}, history.label(), suggested, log_odds};
  }
  sort_by_score(suspects);
  std::vector<double> chances;
  for (const Suspect& suspect : suspects) {
    if (!std::isnan(suspect.score)) chances.push_back(1 / (1 + std::exp(-suspect.score)));
  }
  for (Suspect& suspect : std::span(suspects).first(best_cut(chances))) suspect.flagged = true;
}

}  // namespace

std::span<const Score> class_scores() {
  static constexpr std::array all{
      Score{"aum", &ClassHistory::margin, -1}, Score{"confidence", &ClassHistory::confidence, -1},
      Score{"variability", &ClassHistory::variability, 1}, Score{"forgetting", &ClassHistory::forgetting, 1},
      Score{"el2n", &ClassHistory::el2n, 1}};
  return all;
}

std::vector<std::string> score_names() {
  std::vector<std::string> names{"loss"};
  for (const Score& score : class_scores()) names.emplace_back(score.name);
  return names;
}

bool has_one_class_each(const Catalog& catalog) {
  return catalog.task == SLUICE_CLASSIFICATION && catalog.target.shape.empty();
}

std::vector<Suspect> rank_samples(const SampleHistories& histories, const Catalog& catalog, const std::string& score) {
  std::vector<Suspect> suspects;
  suspects.reserve(catalog.train().size());
  for (int64_t place = 0; place < catalog.train().size(); ++place) {
    const int64_t index = catalog.train().member(place);
    suspects.push_back({.index = index, .score = histories.losses[index].mean()});
  }
  histories.classes.empty() ? flag_outliers(suspects)
                            : flag_label_errors(suspects, histories.classes, std::ssize(catalog.classes));
  const auto usual = std::ranges::find(class_scores(), score, &Score::name);
  for (Suspect& suspect : suspects) {
    if (score == "loss") suspect.score = histories.losses[suspect.index].mean();
    if (usual != class_scores().end())
      suspect.score = usual->direction * (histories.classes.at(suspect.index).*usual->of)();
  }
  sort_by_score(suspects);
  return suspects;
}

std::vector<Suspect> with_discards_marked(std::vector<Suspect> suspects, const Curation& curation) {
  for (Suspect& suspect : suspects) {
    suspect.discarded = suspect.instance ? curation.discarded_instances.contains({suspect.index, *suspect.instance})
                                         : curation.discarded.contains(suspect.index);
    suspect.flagged &= !suspect.discarded;
  }
  return suspects;
}

std::vector<Suspect> rank_instances(const InstanceHistories& histories) {
  std::vector<Suspect> suspects;
  suspects.reserve(histories.size());
  for (const auto& [key, history] : histories)
    suspects.push_back({key.first, key.second, history.label, -1, history.loss.mean()});
  // Some classes are harder than others throughout, so each instance is compared with its own kind.
  std::ranges::stable_sort(suspects, {}, &Suspect::label);
  constexpr int64_t least_of_a_kind = 8;
  const UsualLoss overall(suspects);
  for (auto first = suspects.begin(); first != suspects.end();) {
    const auto end = std::ranges::upper_bound(suspects, first->label, {}, &Suspect::label);
    const UsualLoss usual = end - first >= least_of_a_kind ? UsualLoss({first, end}) : overall;
    for (; first != end; ++first) {
      first->score = usual.excess(first->score);
      first->flagged = first->score > UsualLoss::flagged_from;
    }
  }
  sort_by_score(suspects);
  return suspects;
}

}  // namespace sluice
