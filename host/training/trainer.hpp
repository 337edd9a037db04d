// The training loop.
#pragma once

#include "checkpoints/attempt.hpp"
#include "training/coordinator.hpp"
#include "training/journal.hpp"
#include "training/phases.hpp"

namespace sluice {

class Trainer {
 public:
  Trainer(Session& session, Ranks& ranks, RunFolder folder, bool resume);

  /// Trains to the end and returns 0, or returns the signal that stopped it after a checkpoint.
  int run();

 private:
  /// False if the run must stop before the epoch's end.
  bool train_epoch();
  void step(Loader& loader);
  void learn_from(const Batch& batch, double scale, bool averages);
  void stand_in_for_missing_batch();
  void end_epoch();
  Json measure();
  void apply_edits(int64_t entries);
  int64_t planned_steps() const;
  bool is_at_step_limit() const { return at_.step >= max_steps_; }
  void checkpoint();
  void finish(const Json& latest);
  void write_summary(const std::string& status, const Json& latest);

  Session& session_;
  Ranks& ranks_;
  RunFolder folder_;
  RunState state_{session_};
  Position& at_ = state_.position;
  Attempt attempt_;
  Journal journal_{state_, ranks_, folder_, attempt_.number()};
  Coordinator coordinator_{session_.config, folder_, ranks_, at_};
  Phases phases_{session_.hooks};
  Progress progress_{at_.step};
  Schedule schedule_{session_.config};
  Monitor monitor_{session_.config};
  Curation curation_;
  int64_t epochs_;
  int64_t max_steps_;
  int64_t accumulate_;
  int stop_signal_ = 0;
  /// The gradient of the update's mean loss with respect to each sample's, kept while it stays the same.
  std::pair<double, Tensor> loss_weights_;

  // Of this attempt only.
  int64_t first_step_ = at_.step;
  int64_t samples_ = 0;
  double training_seconds_ = 0;
  double first_step_seconds_ = 0;
  StoreWriter::Totals store_;
};

}  // namespace sluice
