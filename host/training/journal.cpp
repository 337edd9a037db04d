#include "training/journal.hpp"

namespace sluice {

Journal::Journal(RunState& state, Ranks& ranks, const RunFolder& folder, int64_t attempt)
    : position_(state.position),
      hooks_(state.session.hooks),
      ranks_(ranks),
      flush_rows_(state.session.config["store"]["flush_rows"]),
      flush_seconds_(state.session.config["store"]["flush_seconds"]),
      earlier_rows_(state.position.rows),
      recorder_(state.session.seams.enqueue),
      metrics_(state.session.seams.readback, state.session.run.device, state.session.data.catalog().train()),
      writer_(folder.segments(), attempt, ranks.rank(), state.session.seams.flush) {
  hooks_.record_into(recorder_, &metrics_);
}

void Journal::publish_steps(bool all) {
  if (all || ranks_.count() > 1) metrics_.drain();
  std::vector<StepMetrics::Step> steps = metrics_.take();
  std::vector<double> sums;
  for (const StepMetrics::Step& step : steps) sums.insert(sums.end(), {step.loss_sum, step.samples});
  ranks_.sum(sums);
  for (size_t i = 0; i < steps.size(); ++i) {
    const double loss = sums[2 * i] / sums[(2 * i) + 1];
    position_.epoch_loss_sum += sums[2 * i];
    position_.epoch_samples += sums[(2 * i) + 1];
    recent_loss_ = std::isnan(recent_loss_) ? loss : (0.95 * recent_loss_) + (0.05 * loss);
    steps[i].others.emplace(steps[i].others.begin(), "loss", loss);
    publish("train", steps[i].epoch, steps[i].step, steps[i].others);
  }
}

void Journal::publish(const char* split, int64_t epoch, int64_t step, const Metrics& metrics) {
  if (!ranks_.leads()) return;
  recorder_.add_metrics(split, epoch, step, metrics);
  for (const auto& metric : metrics) {
    hooks_.emit(SLUICE_EVENT_METRIC, [&](sluice_event& event) {
      event.split = split;
      event.epoch = epoch;
      event.step = step;
      event.name = metric.first.c_str();
      event.value = metric.second;
    });
  }
}

void Journal::flush() {
  flushed_at_ = Clock::now();
  if (Tables rows = recorder_.take(); !rows.empty()) writer_.push(std::move(rows));
}

void Journal::flush_if_due() {
  if (recorder_.is_full(flush_rows_) || seconds_since(flushed_at_) >= flush_seconds_) flush();
}

StoreWriter::Totals Journal::commit() {
  flush();
  return writer_.drain();
}

RowCounts Journal::total_rows() {
  RowCounts total = earlier_rows_;
  for (const std::string& own : ranks_.gather(dump(recorder_.counts()))) {
    for (const auto& [table, rows] : Json::parse(own).get<RowCounts>()) total[table] += rows;
  }
  return total;
}

}  // namespace sluice
