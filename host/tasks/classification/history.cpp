#include "tasks/classification/history.hpp"

#include "tasks/classification/memorization.hpp"

namespace sluice {
namespace {

Memorization read_memorization(const Evidence& evidence) {
  if (!evidence.is_trained_on()) return {};
  std::map<int64_t, Memorization::Tally> tallies;
  evidence.rows.scan(evidence.table(), {"index", "confidence", "rival_confidence"}, [&](const Table& rows) {
    const auto* index = rows.at("index").values<int64_t>();
    const auto* epoch = rows.at("epoch").values<int64_t>();
    const auto* step = rows.at("step").values<int64_t>();
    const auto* own = rows.at("confidence").values<float>();
    const auto* rival = rows.at("rival_confidence").values<float>();
    for (int64_t i = 0; i < rows.rows; ++i) {
      if (!std::isnan(own[i]) && evidence.is_current(index[i], step[i]) && !evidence.discarded.contains(index[i]))
        tallies[epoch[i]].add(step[i], rival[i] - own[i]);
    }
  });
  return Memorization(tallies);
}

void add_class_rows(const Table& rows, const Evidence& evidence, const Memorization& memorization,
                    ClassHistories& histories) {
  const int64_t classes = evidence.labelling.class_count();
  const auto whole = [&](const char* name) { return rows.at(name).values<int32_t>(); };
  const auto real = [&](const char* name) { return rows.at(name).values<float>(); };
  const auto* index = rows.at("index").values<int64_t>();
  const std::array labels{whole("label"), whole("rival"), whole("second_rival")};
  const std::array shares{real("confidence"), real("rival_confidence"), real("second_rival_confidence")};
  const auto* epoch = rows.at("epoch").values<int64_t>();
  const auto* step = rows.at("step").values<int64_t>();
  const int32_t* prediction = whole("prediction");
  const float* margin = real("margin");
  const float* el2n = real("el2n");
  for (int64_t i = 0; i < rows.rows; ++i) {
    // A model may have more outputs than the data has classes.
    const auto share = [&](size_t k) { return labels[k][i] < classes ? Share{labels[k][i], shares[k][i]} : Share{}; };
    if (std::isnan(shares[0][i]) || !evidence.is_current(index[i], step[i])) continue;
    const float weight = memorization.weight_of(epoch[i]);
    histories.telling_rows += weight;
    histories.samples.at(index[i]).add(
        {{share(0), share(1), share(2)}, prediction[i] == labels[0][i], margin[i], el2n[i]}, weight);
  }
}

}  // namespace

void ClassHistory::add(const Row& row, float weight) {
  const Share own = row.shares[0];
  if (own.label != label()) *this = {};
  shares_.add(row.shares, weight);
  ++rows_;
  forgotten_ += is_learnt_ && !row.is_right ? 1 : 0;
  is_learnt_ = row.is_right;
  was_learnt_ |= row.is_right;
  margin_ += row.margin;
  el2n_ += row.el2n;
  const double surprise = own.probability - confidence_;  // Welford's update
  confidence_ += surprise / rows_;
  deviations_ += surprise * (own.probability - confidence_);
}

ClassHistories read_class_histories(const Evidence& evidence) {
  static const std::vector<std::string> columns{"index",
                                                "label",
                                                "prediction",
                                                "rival",
                                                "second_rival",
                                                "confidence",
                                                "margin",
                                                "el2n",
                                                "rival_confidence",
                                                "second_rival_confidence"};
  if (!evidence.rows.has_columns(evidence.table(), columns)) return {};
  const Memorization memorization = read_memorization(evidence);
  ClassHistories histories{std::vector<ClassHistory>(evidence.count), memorization.extent()};
  evidence.rows.scan(evidence.table(), columns,
                     [&](const Table& rows) { add_class_rows(rows, evidence, memorization, histories); });
  return histories;
}

}  // namespace sluice
