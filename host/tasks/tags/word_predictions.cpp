#include "tasks/tags/word_predictions.hpp"

#include <numeric>

#include "tasks/noise/matrices.hpp"

namespace sluice {
namespace {

/// One split's words, and the rows that they have among the points.
struct RowsOfSplit {
  const WordEvidence& evidence;
  const ClassHistories& histories;
  int64_t first;
  int64_t end;
};

/// Most words are plainly outside of any entity, and would take up the first rows, which serve as landmarks and as
/// neighbours. So the others are drawn sooner (Efraimidis and Spirakis), going by the model and not by their own tag.
void draw_contested_first(std::span<int64_t> rows, const EmbeddedSamples& samples, const ClassHistories& histories,
                          int32_t commonest) {
  constexpr double weight_of_plain = 0.01;
  std::vector<double> waits(samples.rows());
  for (const int64_t row : rows) {
    const TopProbabilities top = histories.samples[samples.indices[row]].mean_probabilities();
    const auto plain = std::ranges::find(top, commonest, &ClassProbability::label);
    const double doubt = 1 - (plain != top.end() ? plain->probability : 0);
    waits[row] = -std::log1p(-Random(samples.indices[row]).fork(1).uniform()) / (weight_of_plain + (doubt * doubt));
  }
  std::ranges::sort(rows, {}, [&](int64_t row) { return std::pair(waits[row], row); });
}

/// For each row, that of the word before it and that of the word after it. The number of rows stands for none.
std::array<std::vector<int64_t>, 2> adjacent_rows(const EmbeddedSamples& samples, std::span<const RowsOfSplit> splits) {
  const int64_t absent = samples.rows();
  std::array<std::vector<int64_t>, 2> found{std::vector(absent, absent), std::vector(absent, absent)};
  for (const RowsOfSplit& split : splits) {
    const std::vector<int64_t>& starts = split.evidence.starts();
    std::vector<int64_t> rows(starts.back(), absent);
    for (int64_t row = split.first; row < split.end; ++row) rows[samples.indices[row]] = row;
    for (size_t sentence = 0; sentence + 1 < starts.size(); ++sentence) {
      for (int64_t word = starts[sentence] + 1; word < starts[sentence + 1]; ++word) {
        if (rows[word - 1] == absent || rows[word] == absent) continue;
        found[0][rows[word]] = rows[word - 1];
        found[1][rows[word - 1]] = rows[word];
      }
    }
  }
  return found;
}

/// [rows, classes]: how much likelier each tag is beside what is predicted of that row's neighbour, as a logarithm. It
/// is a message of a Markov chain whose transitions are counted among the tags.
Tensor message_from(const std::vector<int64_t>& neighbours, const std::vector<int32_t>& labels, const Tensor& beliefs) {
  constexpr float prior_count = 0.1F;
  const int64_t classes = beliefs.size(1) - 1;
  std::vector<float> counts((classes + 1) * classes, prior_count);
  for (size_t row = 0; row < labels.size(); ++row)
    ++counts[((neighbours[row] < std::ssize(labels) ? labels[neighbours[row]] : classes) * classes) + labels[row]];
  const Tensor pairs = reshape(Tensor::copy_of(counts), {classes + 1, classes});
  const Tensor lifts = pairs * sum(pairs) / sum(pairs, 0) / unsqueeze(sum(pairs, 1), 1);
  return call<"aten::log">(call<"aten::index_select">(product(beliefs, lifts), 0, Tensor::copy_of(neighbours)));
}

/// The ridge scores as probabilities, with one more row and class for the edge of a sentence.
Tensor beliefs_of(const KernelRidge& ridge, int64_t rows) {
  const Tensor weights = call<"aten::square">(call<"aten::clamp_min">(ridge.leave_one_out(0, rows), 0.01));
  return call<"aten::block_diag">(std::vector{weights / unsqueeze(sum(weights, 1), 1), ones({1, 1})});
}

}  // namespace

std::optional<ClassPredictions> predict_words(const WordEvidence& evidence, const ClassHistories& histories) {
  const WordEvidence* training = evidence.training();
  const ClassHistories of_training = training != nullptr ? read_class_histories(training->words()) : ClassHistories();
  std::optional<EmbeddedSamples> samples =
      embedded_samples(evidence.words(), has_recorded_label(histories), has_recorded_label(of_training));
  if (!samples) return {};
  std::vector<RowsOfSplit> splits{{evidence, histories, 0, samples->judged}};
  if (training != nullptr) splits.push_back({*training, of_training, samples->judged, samples->rows()});

  const int64_t classes = evidence.words().labelling.class_count();
  std::vector<int64_t> sizes(classes);
  for (const int32_t label : samples->for_each_row(histories.last_labels, of_training.last_labels)) ++sizes[label];
  const auto commonest = static_cast<int32_t>(std::ranges::max_element(sizes) - sizes.begin());
  std::vector<int64_t> order(samples->rows());
  std::iota(order.begin(), order.end(), 0);
  for (const RowsOfSplit& split : splits) {
    draw_contested_first(std::span(order).subspan(split.first, split.end - split.first), *samples, split.histories,
                         commonest);
  }
  samples->points = call<"aten::index_select">(samples->points, 0, Tensor::copy_of(order));
  for (int64_t& row : order) row = samples->indices[row];
  samples->indices = std::move(order);

  const std::vector<int32_t> labels = samples->for_each_row(histories.last_labels, of_training.last_labels);
  const RidgeTargets targets{to(Tensor::copy_of(labels), SLUICE_INT64), classes};
  ClassPredictions predictions{samples->indices,
                               samples->judged,
                               targets,
                               KernelRidge::best_for(*samples, targets),
                               NearestNeighbours(samples->points),
                               false};
  predictions.counts_hard_cases = false;
  const Tensor beliefs = beliefs_of(predictions.ridge, samples->rows());
  for (const std::vector<int64_t>& neighbours : adjacent_rows(*samples, splits))
    predictions.context.push_back(message_from(neighbours, labels, beliefs));
  return predictions;
}

}  // namespace sluice
