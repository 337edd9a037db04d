// What a run writes down as it goes: signals and metrics, on their way to the store and to loggers.
#pragma once

#include "checkpoints/checkpoint.hpp"
#include "store/writer.hpp"
#include "training/metrics.hpp"

namespace sluice {

class Journal {
 public:
  Journal(RunState& state, Ranks& ranks, const RunFolder& folder, int64_t attempt);

  StepMetrics& metrics() { return metrics_; }
  /// The mean loss of recent steps.
  double recent_loss() const { return recent_loss_; }

  /// Logs the steps that have been read back. With `all`, or on several ranks, it first reads back the rest.
  /// Every rank calls it at the same step.
  void publish_steps(bool all);
  void publish(const char* split, int64_t epoch, int64_t step, const Metrics& metrics);
  void flush_if_due();
  /// Commits this rank's rows and waits for them.
  StoreWriter::Totals commit();
  /// The rows of all ranks and all attempts so far. Every rank calls it.
  RowCounts total_rows();

 private:
  void flush();

  Position& position_;
  Hooks& hooks_;
  Ranks& ranks_;
  int64_t flush_rows_;
  double flush_seconds_;
  RowCounts earlier_rows_;
  Recorder recorder_;
  StepMetrics metrics_;
  StoreWriter writer_;
  Clock::time_point flushed_at_ = Clock::now();
  double recent_loss_ = NAN;
};

}  // namespace sluice
