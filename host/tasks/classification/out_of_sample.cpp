#include "tasks/classification/out_of_sample.hpp"

#include "tasks/classification/discriminant.hpp"
#include "tasks/classification/hard_cases.hpp"
#include "tasks/noise/flags.hpp"

namespace sluice {
namespace {

/// A candidate's features.
enum ClassFeature : uint8_t { ridge_score, vote, log_frequency, log_density };

/// Makes the choices of rows from their scores. Among many classes, a choice has the label, the likeliest others, and a
/// few that are drawn to stand for the rest (McFadden's sampling of alternatives).
class ChoiceMaker {
 public:
  ChoiceMaker(const ClassPredictions& predictions, int64_t classes)
      : predictions_(predictions), classes_(classes), log_frequencies_(classes, 1) {
    for (const int32_t label : predictions.labels) ++log_frequencies_[label];
    for (float& count : log_frequencies_) count = std::log(count / static_cast<float>(predictions.labels.size()));
  }

  int64_t width() const { return std::min(classes_, Choices::most_width); }

  /// Appends those of the rows from `first` on, and returns their ridge scores.
  Tensor add(Choices& choices, int64_t first, int64_t count) const {
    const auto [scores, others] = predictions_.scores(first, count);
    const std::vector<float> own = to_vector<float>(scores);
    const auto* other = others.data<float>();
    const std::vector<int64_t> likeliest = to_vector<int64_t>(call_all<"aten::topk">(scores + others, width(), 1)[1]);
    for (int64_t i = 0; i < count; ++i) {
      for (Candidate& candidate : choose(choices, first + i, &likeliest[i * width()])) {
        const int64_t at = (i * classes_) + candidate.label;
        candidate.features = {own[at], other[at], log_frequencies_[candidate.label]};
      }
    }
    return scores;
  }

 private:
  std::span<Candidate> choose(Choices& choices, int64_t row, const int64_t* likeliest) const {
    const int64_t drawn = classes_ > width() ? 4 : 0;
    std::vector<Candidate>& all = choices.candidates;
    const int64_t start = std::ssize(all);
    const auto offer = [&](int64_t label, float log_count) {
      if (std::ranges::count(std::span(all).subspan(start), label, &Candidate::label) == 0)
        all.push_back({static_cast<int32_t>(label), log_count});
    };
    offer(predictions_.labels[row], 0);
    while (std::ssize(all) - start < width() - drawn) offer(*likeliest++, 0);
    Random random(predictions_.indices[row]);
    while (std::ssize(all) - start < width())
      offer(random.below(classes_), std::log(static_cast<float>(classes_ - width() + drawn) / drawn));
    return std::span(all).subspan(start);
  }

  const ClassPredictions& predictions_;
  int64_t classes_;
  std::vector<float> log_frequencies_;
};

void set_log_densities(Choices& choices, const Tensor& densities) {
  const std::vector<float> values = to_vector<float>(densities);
  const int64_t classes = densities.size(1);
  for (int64_t at = 0; Candidate& candidate : choices.candidates)
    candidate.features[log_density] = values[((at++ / choices.width) * classes) + candidate.label];
}

/// Fits it to the classes that a first noise model believes in, so that it does not learn the mistakes.
Discriminant add_discriminant(Choices& choices, const Tensor& scores, const NoiseModel::Assumptions& assumptions) {
  const int64_t classes = scores.size(1);
  const NoiseModel first(choices, choices.rows(), classes, assumptions);
  const Tensor memberships = zeros(scores.shape());
  auto* membership = memberships.data<float>();
  for (int64_t row = 0; row < choices.rows(); ++row, membership += classes) {
    const NoiseModel::Probabilities posterior = first.believe(choices[row]).posterior;
    for (int64_t c = 0; c < choices.width; ++c) membership[choices[row][c].label] = static_cast<float>(posterior[c]);
  }
  Discriminant discriminant(scores, memberships);
  set_log_densities(choices, discriminant.log_densities(scores, memberships));
  return discriminant;
}

LabelQuality quality_of(const ClassPredictions& predictions, const Choices& choices, int64_t rows,
                        const NoiseModel& model, int64_t classes) {
  // A rare outcome that a table's columns do not foresee looks like a slip. Very many show that people labelled it.
  constexpr double most_slips_of_outcomes = 0.05;
  constexpr double least_slips_of_people = 0.15;
  ExpectedErrors expected;
  ClassOverlap overlap(classes);
  Recognition recognition(classes);
  for (int64_t row = 0; row < rows; ++row) {
    const NoiseModel::Belief belief = model.believe(choices[row]);
    recognition.add(choices[row][0].label, belief.prior[0] == std::ranges::max(belief.prior));
    expected.slips += probability_at(belief.log_odds) / static_cast<double>(rows);
    expected.ambiguity += (1 - std::ranges::max(belief.prior)) / static_cast<double>(rows);
    for (int64_t c = 0; c < choices.width; ++c) overlap.add(choices[row][c].label, belief.prior[c]);
  }
  LabelQuality quality{.slips = expected.slips, .is_informative = model.is_informative()};
  if (!model.has_slips()) quality.unlearnt = recognition.classes_under(0.6);
  std::erase_if(quality.unlearnt, [&](int32_t label) { return !recognition.is_scarce(label); });
  if (predictions.is_table && expected.slips > most_slips_of_outcomes && recognition.relative_error() > 0.7) {
    // Columns that do hardly better than a guess cannot show that many labels to be wrong.
    quality.slips = 1e-3;
    quality.are_outcomes = true;
  } else if (!predictions.is_table || (overlap.is_wide() && expected.slips > least_slips_of_people)) {
    quality.further_errors = errors_on_hard_cases(predictions, choices, model, expected, classes);
  } else {
    quality.are_outcomes = overlap.is_wide() && expected.slips <= most_slips_of_outcomes;
  }
  return quality;
}

}  // namespace

Verdicts judge_out_of_sample(const ClassPredictions& predictions, int64_t classes, int64_t samples) {
  const ChoiceMaker maker(predictions, classes);
  const int64_t at_once = block_rows(classes);
  const int64_t fitted =
      std::min(std::ssize(predictions.indices), Choices::enough / std::max<int64_t>(maker.width(), 8));
  // Outcomes never follow the model's curve exactly, and in a large table even a small misfit is beyond chance.
  NoiseModel::Assumptions assumptions;
  if (predictions.is_table) assumptions.margin += 0.005 * static_cast<double>(std::min(fitted, predictions.judged));
  Choices choices{maker.width()};
  std::vector<Tensor> scores;
  for (int64_t first = 0; first < fitted; first += at_once) {
    const Tensor block = maker.add(choices, first, std::min(at_once, fitted - first));
    if (classes <= Discriminant::most_classes) scores.push_back(block);
  }
  const auto discriminant =
      scores.empty() ? std::nullopt : std::optional(add_discriminant(choices, cat(scores), assumptions));
  const int64_t own = std::min(fitted, predictions.judged);
  const NoiseModel model(choices, own, classes, assumptions);
  const LabelQuality quality = quality_of(predictions, choices, own, model, classes);

  std::vector<Judgement> judgements;
  judgements.reserve(predictions.judged);
  const auto judge = [&](int64_t count) {
    for (int64_t row = 0; row < count; ++row) {
      const NoiseModel::Belief belief = model.believe(choices[row]);
      judgements.push_back({predictions.indices[judgements.size()], choices[row][0].label,
                            choices[row][belief.best_rival].label, belief.log_odds, belief.share_of_rival});
    }
  };
  judge(own);
  for (int64_t first = own; first < predictions.judged; first += at_once) {
    choices.candidates.clear();
    const Tensor block = maker.add(choices, first, std::min(at_once, predictions.judged - first));
    if (discriminant) set_log_densities(choices, discriminant->log_densities(block));
    judge(choices.rows());
  }
  return calibrate(judgements, quality, classes, samples);
}

}  // namespace sluice
