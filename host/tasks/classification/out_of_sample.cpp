#include "tasks/classification/out_of_sample.hpp"

#include "tasks/classification/discriminant.hpp"
#include "tasks/classification/hard_cases.hpp"
#include "tasks/noise/flags.hpp"

namespace sluice {
namespace {

/// A candidate's features are its ridge score, its vote and its class's log-frequency, then this one, and any context.
constexpr size_t log_density = 3;
/// What is assumed where the slips that were found cannot be believed.
constexpr double slips_of_outcomes = 1e-3;

/// Makes the choices of rows from their scores. Among many classes, a choice has the label, the likeliest others, and a
/// few that are drawn to stand for the rest (McFadden's sampling of alternatives).
class ChoiceMaker {
 public:
  explicit ChoiceMaker(const ClassPredictions& predictions)
      : predictions_(predictions),
        labels_(predictions.targets.values.data<int64_t>(), predictions.indices.size()),
        classes_(predictions.targets.width),
        log_frequencies_(classes_, 1) {
    for (const int64_t label : labels_) ++log_frequencies_[label];
    for (float& count : log_frequencies_) count = std::log(count / static_cast<float>(labels_.size()));
    for (const Tensor& more : predictions.context) context_.push_back(more.data<float>());
  }

  int64_t width() const { return std::min(classes_, Choices::most_width); }

  /// Appends those of the rows from `first` on, and returns their ridge scores.
  Tensor add(Choices& choices, int64_t first, int64_t count) const {
    Tensor scores = predictions_.ridge.leave_one_out(first, count);
    const Tensor others = predictions_.votes(first, count);
    const std::vector<float> own = to_vector<float>(scores);
    const auto* other = others.data<float>();
    const std::vector<int64_t> likeliest = to_vector<int64_t>(call_all<"aten::topk">(scores + others, width(), 1)[1]);
    for (int64_t i = 0; i < count; ++i) {
      for (Candidate& candidate : choose(choices, first + i, &likeliest[i * width()])) {
        const int64_t at = (i * classes_) + candidate.label;
        candidate.features = {own[at], other[at], log_frequencies_[candidate.label]};
        for (size_t feature = log_density; const float* more : context_)
          candidate.features.at(++feature) = more[(first * classes_) + at];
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
    offer(labels_[row], 0);
    while (std::ssize(all) - start < width() - drawn) offer(*likeliest++, 0);
    Random random(predictions_.indices[row]);
    while (std::ssize(all) - start < width())
      offer(random.below(classes_), std::log(static_cast<float>(classes_ - width() + drawn) / drawn));
    return std::span(all).subspan(start);
  }

  const ClassPredictions& predictions_;
  std::span<const int64_t> labels_;
  int64_t classes_;
  std::vector<float> log_frequencies_;
  std::vector<const float*> context_;
};

void set_log_densities(Choices& choices, const Tensor& densities) {
  const std::vector<float> values = to_vector<float>(densities);
  const int64_t classes = densities.size(1);
  for (int64_t at = 0; Candidate& candidate : choices.candidates)
    candidate.features[log_density] = values[((at++ / choices.width) * classes) + candidate.label];
}

/// Fits it to the classes that a first noise model believes in, so that it does not learn the mistakes.
Discriminant add_discriminant(Choices& choices, const Tensor& scores, const NoiseModel::Assumptions& assumptions) {
  constexpr double shrinkage = 0.1;
  const int64_t classes = scores.size(1);
  const NoiseModel first(choices, choices.rows(), classes, assumptions);
  const Tensor memberships = first.memberships(choices, choices.rows());
  Discriminant discriminant(scores, memberships, shrinkage);
  set_log_densities(choices, discriminant.log_densities(scores, memberships));
  return discriminant;
}

/// What a noise model makes of the first rows as a whole.
struct Assessment {
  ExpectedErrors expected;
  LabelQuality quality;
  bool is_by_people;  ///< so that hard samples may have mistakes of their own
};

Assessment assess(const ClassPredictions& predictions, const Choices& choices, int64_t rows, const NoiseModel& model) {
  // A rare outcome that a table's columns do not foresee looks like a slip. Very many show that people labelled it.
  constexpr double most_slips_of_outcomes = 0.05;
  constexpr double least_slips_of_people = 0.15;
  const double each = 1 / static_cast<double>(rows);
  ExpectedErrors expected;
  ClassOverlap overlap(predictions.targets.width);
  Recognition recognition(predictions.targets.width);
  for (int64_t row = 0; row < rows; ++row) {
    const NoiseModel::Belief belief = model.believe(choices[row]);
    const double highest = std::ranges::max(belief.prior);
    recognition.add(choices[row][0].label, belief.prior[0] == highest);
    expected.slips += each * probability_at(belief.log_odds);
    expected.ambiguity += each * (1 - highest);
    expected.disagreement += belief.prior[0] == highest ? 0 : each;
    for (int64_t c = 0; c < choices.width; ++c) overlap.add(choices[row][c].label, belief.prior[c]);
  }
  LabelQuality quality{.slips = expected.slips, .is_informative = model.is_informative()};
  quality.unlearnt = model.has_slips() ? recognition.lone_classes() : recognition.scarce_classes_under(0.6);
  if (!predictions.is_table) return {expected, quality, true};
  if (expected.slips > most_slips_of_outcomes && recognition.relative_error() > 0.7) {
    // Columns that do hardly better than a guess cannot show that many labels to be wrong.
    quality.slips = slips_of_outcomes;
    quality.are_outcomes = true;
    return {expected, quality, false};
  }
  quality.are_outcomes = overlap.is_wide() && expected.slips <= most_slips_of_outcomes;
  return {expected, quality, overlap.is_wide() && expected.slips > least_slips_of_people};
}

}  // namespace

Verdicts judge_out_of_sample(const ClassPredictions& predictions, int64_t classes, int64_t samples) {
  const ChoiceMaker maker(predictions);
  const int64_t at_once = block_rows(classes);
  const int64_t fitted =
      std::min(std::ssize(predictions.indices), Choices::enough / std::max<int64_t>(maker.width(), 8));
  // A small validation set cannot show how its labels go wrong by itself, so training samples fill it up.
  constexpr int64_t least_rows = 300;
  const int64_t own = std::min(fitted, std::max(predictions.judged, least_rows));
  // Outcomes never follow the model's curve exactly, and in a large table even a small misfit is beyond chance.
  NoiseModel::Assumptions assumptions;
  if (predictions.is_table) assumptions.margin += 0.005 * static_cast<double>(own);
  Choices choices{maker.width()};
  std::vector<Tensor> blocks;
  for (int64_t first = 0; first < fitted; first += at_once) {
    const Tensor block = maker.add(choices, first, std::min(at_once, fitted - first));
    if (classes <= Discriminant::most_classes) blocks.push_back(block);
  }
  const Tensor scores = blocks.empty() ? Tensor() : cat(blocks);
  const auto discriminant = scores ? std::optional(add_discriminant(choices, scores, assumptions)) : std::nullopt;
  const NoiseModel model(choices, own, classes, assumptions);
  auto [expected, quality, is_by_people] = assess(predictions, choices, own, model);
  const Tensor own_scores = scores ? rows_of(scores, 0, own) : Tensor();
  HardCases hard_cases = is_by_people ? HardCases(predictions, choices, model, expected, own_scores) : HardCases();
  if (constexpr double most_overlap = 0.25; hard_cases.overlap() > most_overlap) {
    // As with the stars of a review, the inputs only hint at these classes.
    hard_cases = {};
    quality.slips = slips_of_outcomes;
    quality.are_outcomes = true;
  }
  if (predictions.counts_hard_cases) {
    quality.further_errors = hard_cases.visible() + hard_cases.learnt();
    quality.evident_errors = hard_cases.learnt();
  }

  std::vector<Judgement> judgements;
  judgements.reserve(predictions.judged);
  const auto judge = [&](int64_t count, const Tensor& block) {
    const int64_t first = std::ssize(judgements);
    for (int64_t row = 0; row < count; ++row) {
      const NoiseModel::Belief belief = model.believe(choices[row]);
      const int64_t index = first + row < predictions.judged ? predictions.indices[first + row] : -1;
      judgements.push_back({index, choices[row][0].label, choices[row][belief.best_rival].label, belief.log_odds,
                            belief.share_of_rival});
    }
    hard_cases.adjust(std::span(judgements).subspan(first), block, rows_of(predictions.targets.values, first, count));
  };
  judge(own, own_scores);
  for (int64_t first = own; first < predictions.judged; first += at_once) {
    choices.candidates.clear();
    const Tensor block = maker.add(choices, first, std::min(at_once, predictions.judged - first));
    if (discriminant) set_log_densities(choices, discriminant->log_densities(block));
    judge(choices.rows(), block);
  }
  return calibrate(judgements, quality, classes, samples);
}

}  // namespace sluice
