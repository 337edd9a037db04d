// Decisions that depend on the clock or on the outside world, made so that all ranks act at the same step.
#pragma once

#include "curation/log.hpp"
#include "ranks/ranks.hpp"
#include "training/position.hpp"

namespace sluice {

class Coordinator {
 public:
  struct Decision {
    bool met = false;  ///< whether the ranks have compared notes at this step
    bool checkpoint = false;
    int stop_signal = 0;
    int64_t edit_entries = 0;  ///< how many entries of the edit log are in effect from this step
  };

  Coordinator(const Config& config, const RunFolder& folder, Ranks& ranks, const Position& start);

  /// Call between steps. Several ranks meet only about four times a second; between meetings this costs nothing.
  Decision before_step(const Position& position);
  void checkpoint_taken(int64_t step);

 private:
  int64_t poll_edits(const Position& position);

  Ranks& ranks_;
  EditLog log_;
  EditLog::Steps edit_steps_;
  int64_t every_steps_;
  double every_seconds_;
  int64_t checkpoint_step_;
  Clock::time_point checkpoint_time_ = Clock::now();
  int64_t next_meeting_;
  int64_t last_meeting_;
  Clock::time_point met_at_ = Clock::now();
  std::optional<Clock::time_point> polled_at_;
};

}  // namespace sluice
