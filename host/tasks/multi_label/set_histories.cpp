#include "tasks/multi_label/set_histories.hpp"

#include <cmath>

#include "tasks/classification/memorization.hpp"

namespace sluice {
namespace {

struct SetRow {
  int64_t index;
  int64_t epoch;
  int64_t step;
  const uint8_t* labels;
  const float* probabilities;
};

void for_labelled_rows(const Evidence& evidence, const std::function<void(const SetRow&)>& visit) {
  const int64_t classes = evidence.labelling.class_count();
  evidence.rows.scan(evidence.table(), {"index", "labels", "probabilities"}, [&](const Table& rows) {
    const auto* index = rows.at("index").values<int64_t>();
    const auto* epoch = rows.at("epoch").values<int64_t>();
    const auto* step = rows.at("step").values<int64_t>();
    const auto* labels = rows.at("labels").values<uint8_t>(classes);
    const auto* probabilities = rows.at("probabilities").values<float>(classes);
    for (int64_t i = 0; i < rows.rows; ++i) {
      if (!std::isnan(probabilities[i * classes]))
        visit({index[i], epoch[i], step[i], labels + (i * classes), probabilities + (i * classes)});
    }
  });
}

Memorization read_set_memorization(const Evidence& evidence) {
  if (!evidence.is_trained_on()) return {};
  const int64_t classes = evidence.labelling.class_count();
  std::map<int64_t, Memorization::Tally> tallies;
  for_labelled_rows(evidence, [&](const SetRow& row) {
    float most_off = 0;
    for (int64_t c = 0; c < classes; ++c)
      most_off = std::max(most_off, std::abs(row.probabilities[c] - static_cast<float>(row.labels[c])));
    if (evidence.is_current(row.index, row.step) && !evidence.discarded.contains(row.index))
      tallies[row.epoch].add(row.step, (2 * most_off) - 1);
  });
  return Memorization(tallies);
}

}  // namespace

SetHistories read_set_histories(const Evidence& evidence) {
  if (!evidence.rows.has_columns(evidence.table(), {"labels", "probabilities"})) return {};
  const Memorization memorization = read_set_memorization(evidence);
  const int64_t classes = evidence.labelling.class_count();
  const int64_t count = evidence.count;
  SetHistories sets{classes,
                    std::vector<uint8_t>(count * classes),
                    std::vector<bool>(count),
                    std::vector<float>(count * classes),
                    std::vector<float>(count),
                    std::vector<int32_t>(count)};
  std::map<int64_t, std::array<double, 2>> given_and_found;  // by epoch
  for_labelled_rows(evidence, [&](const SetRow& row) {
    auto& [given, found] = given_and_found[row.epoch];
    for (int64_t c = 0; c < classes; ++c) {
      given += row.labels[c];
      found += row.probabilities[c] > 0.5F ? row.labels[c] : 0;
    }
    sets.is_recorded.at(row.index) = true;
    std::copy_n(row.labels, classes, &sets.given[row.index * classes]);
    if (!evidence.is_current(row.index, row.step)) return;
    const float weight = memorization.weight_of(row.epoch);
    ++sets.rows[row.index];
    sets.weights[row.index] += weight;
    for (int64_t c = 0; c < classes; ++c)
      sets.probability_sums[(row.index * classes) + c] += weight * row.probabilities[c];
  });
  if (const auto last = given_and_found.rbegin(); last != given_and_found.rend())
    sets.recall = last->second[1] / last->second[0];
  return sets;
}

}  // namespace sluice
