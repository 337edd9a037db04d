#include "training/coordinator.hpp"

#include <csignal>

#include "training/interrupt.hpp"

namespace sluice {
namespace {

constexpr double meeting_seconds = 0.25;

}  // namespace

Coordinator::Coordinator(const Config& config, const RunFolder& folder, Ranks& ranks, const Position& start)
    : ranks_(ranks),
      log_(folder),
      edit_steps_(Json::parse(ranks.on_leader([&] { return dump(log_.steps()); })).get<EditLog::Steps>()),
      every_steps_(config["checkpoint"]["every_steps"].is_null() ? INT64_MAX
                                                                 : config["checkpoint"]["every_steps"].get<int64_t>()),
      every_seconds_(config["checkpoint"]["every_seconds"]),
      checkpoint_step_(start.step),
      next_meeting_(start.step),
      last_meeting_(start.step) {}

void Coordinator::checkpoint_taken(int64_t step) {
  checkpoint_step_ = step;
  checkpoint_time_ = Clock::now();
}

/// New edits wait until a resumed run has replayed those that an earlier attempt took up at later steps.
int64_t Coordinator::poll_edits(const Position& position) {
  const bool replaying = !edit_steps_.empty() && edit_steps_.rbegin()->first > position.step;
  if (replaying || (polled_at_ && seconds_since(*polled_at_) < meeting_seconds / 2)) return 0;
  polled_at_ = Clock::now();
  const int64_t entries = log_.count();
  if (entries <= (edit_steps_.empty() ? 0 : edit_steps_.rbegin()->second)) return 0;
  edit_steps_[position.step] = entries;
  log_.record(edit_steps_);
  return entries;
}

Coordinator::Decision Coordinator::before_step(const Position& position) {
  Decision decision{.met = position.step >= next_meeting_, .checkpoint = position.step % every_steps_ == 0};
  if (decision.met) {
    enum Note : uint8_t { interrupted, terminated, time_is_up, new_edits, steps_to_next, note_count };
    std::vector<double> notes(note_count);
    notes[interrupted] = interrupting_signal() == SIGINT ? 1 : 0;
    notes[terminated] = interrupting_signal() == SIGTERM ? 1 : 0;
    if (ranks_.leads()) {
      notes[time_is_up] = seconds_since(checkpoint_time_) >= every_seconds_ ? 1 : 0;
      notes[new_edits] = static_cast<double>(poll_edits(position));
      const auto steps = static_cast<double>(position.step - last_meeting_);
      notes[steps_to_next] =
          ranks_.count() == 1 ? 0 : std::clamp(steps * meeting_seconds / seconds_since(met_at_), 1.0, 1 + (4 * steps));
    }
    ranks_.sum(notes);
    decision.stop_signal = notes[interrupted] > 0 ? SIGINT : notes[terminated] > 0 ? SIGTERM : 0;
    decision.checkpoint |= notes[time_is_up] > 0;
    if (notes[new_edits] > 0) edit_steps_[position.step] = static_cast<int64_t>(notes[new_edits]);
    last_meeting_ = position.step;
    next_meeting_ = position.step + static_cast<int64_t>(notes[steps_to_next]);
    met_at_ = Clock::now();
  }
  decision.checkpoint &= position.step > checkpoint_step_;
  const auto later = edit_steps_.upper_bound(position.step);
  decision.edit_entries = later == edit_steps_.begin() ? 0 : std::prev(later)->second;
  return decision;
}

}  // namespace sluice
