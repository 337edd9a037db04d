// What commands have made of the run: whether it waits or stops, and its learning rate. Every rank has the same.
#pragma once

#include "config/settings.hpp"
#include "ranks/ranks.hpp"
#include "run/command_log.hpp"
#include "run/position.hpp"

namespace sluice {

class Steering {
 public:
  /// The first `stale` commands were there before this attempt began, and so were not meant for it.
  Steering(const Settings& settings, const RunFolder& folder, Ranks& ranks, int64_t stale);

  /// [leader]
  bool has_new_commands() const { return log_.count(std::ssize(outcomes_)) > std::ssize(outcomes_); }
  /// Every rank calls it at the same step. Returns whether a checkpoint is asked for.
  bool take_up_commands(const Position& at);
  /// Tells the senders, once all that their commands ask for is done.
  void acknowledge() const;

  bool is_paused() const { return is_paused_by(outcomes_, attempt_); }
  bool has_to_stop() const { return has_to_stop_; }
  /// Of this step, for parameters whose rate without a schedule or a command would be `lr`.
  double learning_rate(const Position& at, double lr) const;

 private:
  const Outcome* rate_command_at(int64_t step) const;
  /// Gives every rank the outcomes that the leader has added to those that they know.
  void share(const std::function<void(std::vector<Outcome>&)>& add);

  const Settings& settings_;
  CommandLog log_;
  Ranks& ranks_;
  int64_t attempt_ = 0;
  int64_t first_attempt_with_this_rate_ = 0;
  std::vector<Outcome> outcomes_;
  bool has_to_stop_ = false;
};

}  // namespace sluice
