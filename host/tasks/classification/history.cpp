#include "tasks/classification/history.hpp"

namespace sluice {
namespace {

void add_class_rows(const Table& rows, const Evidence& evidence, std::vector<ClassHistory>& histories) {
  const int64_t classes = evidence.labelling.class_count();
  const auto whole = [&](const char* name) { return rows.at(name).values<int32_t>(); };
  const auto real = [&](const char* name) { return rows.at(name).values<float>(); };
  const auto* index = rows.at("index").values<int64_t>();
  const std::array labels{whole("label"), whole("rival"), whole("second_rival")};
  const std::array shares{real("confidence"), real("rival_confidence"), real("second_rival_confidence")};
  const auto* step = rows.at("step").values<int64_t>();
  const int32_t* prediction = whole("prediction");
  const float* margin = real("margin");
  const float* el2n = real("el2n");
  for (int64_t i = 0; i < rows.rows; ++i) {
    // A model may have more outputs than the data has classes.
    const auto share = [&](size_t k) { return labels[k][i] < classes ? Share{labels[k][i], shares[k][i]} : Share{}; };
    if (std::isnan(shares[0][i]) || !evidence.is_current(index[i], step[i])) continue;
    histories.at(index[i]).add({share(0), {share(1), share(2)}, prediction[i] == labels[0][i], margin[i], el2n[i]});
  }
}

}  // namespace

void ClassHistory::add(const Row& row) {
  if (row.own.label != label()) *this = {};
  sums_[0] = {row.own.label, sums_[0].probability + row.own.probability};
  for (const Share& rival : row.rivals) {
    if (rival.label < 0 || rival.label == label()) continue;
    const std::span others = std::span(sums_).subspan(1);
    if (const auto known = std::ranges::find(others, rival.label, &Share::label); known != others.end()) {
      known->probability += rival.probability;
    } else if (Share& least = *std::ranges::min_element(others, {}, &Share::probability);
               least.probability <= rival.probability) {
      least = rival;
    }
  }
  ++rows_;
  forgotten_ += is_learnt_ && !row.is_right ? 1 : 0;
  is_learnt_ = row.is_right;
  was_learnt_ |= row.is_right;
  margin_ += row.margin;
  el2n_ += row.el2n;
  const double surprise = row.own.probability - confidence_;  // Welford's update
  confidence_ += surprise / rows_;
  deviations_ += surprise * (row.own.probability - confidence_);
}

ClassHistory::Shares ClassHistory::mean_shares() const {
  Shares means = sums_;
  for (Share& share : means) share.probability /= static_cast<float>(rows_);
  return means;
}

std::vector<ClassHistory> read_class_histories(const Evidence& evidence) {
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
  std::vector<ClassHistory> histories(evidence.count);
  evidence.rows.scan(evidence.table(), columns, [&](const Table& rows) { add_class_rows(rows, evidence, histories); });
  return histories;
}

}  // namespace sluice
