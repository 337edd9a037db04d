// Where the time goes: totals for the summary, events for loggers, and ranges for Nsight.
#pragma once

#include "libtorch/backend.hpp"
#include "tasks/figures.hpp"
#include "terminal/progress.hpp"
#include "training/listeners.hpp"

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
  explicit Phases(Listeners& listeners) : listeners_(listeners) {}

  template <class Work>
  void time(Phase phase, const Work& work) {
    const char* name = names[static_cast<size_t>(phase)];
    backend::push_range(name);
    const int64_t begin = now();
    work();
    const int64_t end = now();
    backend::pop_range();
    nanoseconds_[static_cast<size_t>(phase)] += end - begin;
    listeners_.emit(SLUICE_EVENT_PHASE, [&](sluice_event& event) {
      event.name = name;
      event.begin_ns = begin;
      event.end_ns = end;
    });
  }

  Figures seconds() const {
    Figures all;
    for (size_t i = 0; i < names.size(); ++i) all.emplace_back(names[i], static_cast<double>(nanoseconds_[i]) * 1e-9);
    return all;
  }

 private:
  static constexpr std::array names{"load",     "forward", "backward",   "signals",    "optimizer",
                                    "readback", "flush",   "validation", "checkpoint", "merge"};
  static int64_t now() { return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count(); }

  Listeners& listeners_;
  std::array<int64_t, names.size()> nanoseconds_{};
};

}  // namespace sluice
