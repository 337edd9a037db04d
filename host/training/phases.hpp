// Where the time goes: totals for the summary, events for loggers, and ranges for Nsight.
#pragma once

#include "libtorch/backend.hpp"
#include "terminal/progress.hpp"
#include "training/hooks.hpp"

namespace sluice {

enum class Phase : uint8_t {
  load,
  forward,
  backward,
  signals,
  optimizer,
  readback,
  flush,
  validation,
  checkpoint,
  merge
};

class Phases {
 public:
  explicit Phases(Hooks& hooks) : hooks_(hooks) {}

  template <class Work>
  void time(Phase phase, const Work& work) {
    const char* name = names[static_cast<size_t>(phase)];
    backend::push_range(name);
    const int64_t begin = now();
    work();
    const int64_t end = now();
    backend::pop_range();
    nanoseconds_[static_cast<size_t>(phase)] += end - begin;
    hooks_.emit(SLUICE_EVENT_PHASE, [&](sluice_event& event) {
      event.name = name;
      event.begin_ns = begin;
      event.end_ns = end;
    });
  }

  double seconds(Phase phase) const { return static_cast<double>(nanoseconds_[static_cast<size_t>(phase)]) * 1e-9; }
  Json seconds() const {
    Json all;
    for (size_t i = 0; i < names.size(); ++i) all[names[i]] = seconds(static_cast<Phase>(i));
    return all;
  }

 private:
  static constexpr std::array names{"load",     "forward", "backward",   "signals",    "optimizer",
                                    "readback", "flush",   "validation", "checkpoint", "merge"};
  static int64_t now() { return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count(); }

  Hooks& hooks_;
  std::array<int64_t, names.size()> nanoseconds_{};
};

}  // namespace sluice
