#include "recorder/recorded_figures.hpp"

#include "ranks/ranks.hpp"
#include "tasks/class_counts.hpp"

namespace sluice {
namespace {

class PassSums {
 public:
  PassSums(const Labelling& labelling, bool is_validation) : labelling_(labelling), is_validation_(is_validation) {}

  void add_loss(double loss) {
    if (std::isnan(loss)) return;
    loss_sum_ += loss;
    ++losses_;
  }
  void add_answer(double label, double prediction) {
    if (std::isnan(label)) return;
    labels_.push_back(static_cast<float>(label));
    predictions_.push_back(static_cast<float>(prediction));
  }

  /// The answers from here on are the words of another sentence.
  void begin_sentence() { starts_.push_back(labels_.size()); }

  Measured measured() const {
    const bool has_classes = !labelling_.classes.empty() && starts_.empty();
    Measured all = labels_.empty() ? Measured() : has_classes ? measure_classes() : measure_with_meter();
    if (losses_ > 0 && is_validation_ && labelling_.task().has_vocabulary())
      all.figures.emplace_back("perplexity", std::exp(loss_sum_ / losses_));
    if (losses_ > 0) all.figures.emplace(all.figures.begin(), "loss", loss_sum_ / losses_);
    return all;
  }

 private:
  Measured measure_with_meter() const {
    Ranks alone(Placement(), cpu);
    const std::unique_ptr<Meter> meter = labelling_.task().make_meter(labelling_, cpu);
    if (starts_.empty()) meter->add(Tensor::copy_of(predictions_), Tensor::copy_of(labels_));
    for (size_t i = 0; i < starts_.size(); ++i) {
      const auto words = static_cast<int64_t>((i + 1 < starts_.size() ? starts_[i + 1] : labels_.size()) - starts_[i]);
      const auto row_of = [&](const std::vector<float>& all) {
        return Tensor::copy_of(all.data() + starts_[i], {1, words}, SLUICE_FLOAT32);
      };
      meter->add(row_of(predictions_), row_of(labels_));
    }
    return meter->finish(alone);
  }

  Measured measure_classes() const {
    std::vector<ClassCounts> counts(labelling_.classes.size());
    for (size_t i = 0; i < labels_.size(); ++i) {
      ClassCounts& own = counts.at(static_cast<size_t>(labels_[i]));
      ++own.labelled;
      own.right += labels_[i] == predictions_[i] ? 1 : 0;
      ++counts.at(static_cast<size_t>(predictions_[i])).predicted;
    }
    return measure_counts(counts, false);
  }

  const Labelling& labelling_;
  bool is_validation_;
  double loss_sum_ = 0;
  double losses_ = 0;
  std::vector<float> labels_;
  std::vector<float> predictions_;
  std::vector<size_t> starts_;
};

using Passes = std::map<std::pair<int64_t, int64_t>, Measured>;

/// A pass of training goes by the step that follows it.
Passes measure_passes(const Rows& rows, const Labelling& labelling, bool training) {
  const char* split = training ? "train" : "val";
  const bool by_parts = labelling.task().counts_positions() && rows.has_columns(text("instances/", split), {"loss"});
  const std::string table = text(by_parts ? "instances/" : "samples/", split);
  const bool has_loss = rows.has_columns(table, {"loss"});
  const bool has_answers =
      !training && !labelling.task().has_vocabulary() && rows.has_columns(table, {"label", "prediction"});
  Passes passes;
  std::optional<PassSums> sums;
  std::pair<int64_t, int64_t> place{-1, -1};
  int64_t sentence = -1;
  const auto end_pass = [&] {
    if (sums) passes[{place.first, place.second + (training ? 1 : 0)}] = sums->measured();
    sums.emplace(labelling, !training);
    sentence = -1;
  };
  std::vector<std::string> columns{"loss"};
  if (has_answers) columns.insert(columns.end(), {"label", "prediction", "index"});
  rows.scan(table, columns, [&](const Table& chunk) {
    const auto* epoch = chunk.at("epoch").values<int64_t>();
    const auto* step = chunk.at("step").values<int64_t>();
    const Column* loss = chunk.find("loss");
    const Column* label = chunk.find("label");
    const Column* prediction = chunk.find("prediction");
    for (int64_t i = 0; i < chunk.rows; ++i) {
      if (epoch[i] != place.first || (!training && step[i] != place.second)) end_pass();
      place = {epoch[i], step[i]};
      if (has_loss) sums->add_loss(loss->number(i));
      if (!has_answers) continue;
      if (const int64_t own = chunk.at("index").values<int64_t>()[i]; by_parts && std::exchange(sentence, own) != own)
        sums->begin_sentence();
      sums->add_answer(label->number(i), prediction->number(i));
    }
  });
  end_pass();
  return passes;
}

}  // namespace

RecordedFigures figures_in(const Rows& rows, const Labelling& labelling) {
  RecordedFigures found{measure_passes(rows, labelling, false)};
  std::map<int64_t, EpochRecord> epochs;
  const auto add = [&](const std::pair<int64_t, int64_t>& place, const char* prefix, const Measured& measured) {
    EpochRecord& record = epochs[place.first];
    record.epoch = place.first;
    record.step = std::max(record.step, place.second);
    std::erase_if(record.figures, [&](const auto& figure) { return figure.first.starts_with(prefix); });
    for (const auto& [name, value] : measured.figures) record.figures.emplace_back(prefix + name, value);
  };
  for (const auto& [place, measured] : measure_passes(rows, labelling, true)) {
    add(place, "train.", measured);
    ++found.position.epoch;
    found.position.step = place.second;
  }
  for (const auto& [place, measured] : found.validations) {
    add(place, "val.", measured);
    found.position.by_class = measured.by_class;
  }
  for (const auto& [epoch, record] : epochs) found.position.history.push_back(record);
  return found;
}

}  // namespace sluice
