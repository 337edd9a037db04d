// Judges epochs by the figure that "monitor" names.
#pragma once

#include "config/config.hpp"
#include "run/position.hpp"
#include "tasks/task.hpp"

namespace sluice {

class Monitor {
 public:
  /// Refuses a figure that this run cannot have.
  Monitor(const Config& config, const Labelling& labelling);

  /// Goes over the epochs so far, as a run resumes. True if the last of them has only now become the best.
  bool catch_up(Position& at);
  /// Whether the best epoch was measured on other validation labels than the last, and so cannot be compared with it.
  bool best_is_outdated(const Position& at) const;
  /// Takes the best epoch's figures on the last one's labels. Patience starts over.
  void start_over(Position& at, EpochRecord best);
  /// Takes note of the epoch that has just been added to the history. True if it is the best so far.
  bool judge(Position& at);
  bool has_lost_patience() const { return settings_.patience && waited_ >= *settings_.patience; }

 private:
  /// Lower is better.
  double cost(const EpochRecord& epoch) const;
  void count_patience(const EpochRecord& epoch);

  MonitorSettings settings_;
  std::string place_;
  double last_improvement_ = INFINITY;
  int64_t waited_ = 0;
};

}  // namespace sluice
