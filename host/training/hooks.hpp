// Events, and the signals and loggers that hear of them.
#pragma once

#include <list>

#include "store/recorder.hpp"
#include "training/model.hpp"

namespace sluice {

class StepMetrics;

class Hooks {
 public:
  Hooks(const Config& config, const sluice_run& run);
  Hooks(const Hooks&) = delete;
  Hooks& operator=(const Hooks&) = delete;
  ~Hooks() = default;

  /// Where signals' records go. Without `metrics`, those per step are dropped.
  void record_into(Recorder& recorder, StepMetrics* metrics);
  /// Says where the run is, and so which listeners are due.
  void enter(const char* split, int64_t epoch, int64_t step);
  bool is_due(uint32_t type) const { return (due_ & type) != 0; }

  /// Calls `fill(event)` and tells the listeners, but only if one is due.
  template <class Fill>
  void emit(uint32_t type, const Fill& fill) {
    if (!is_due(type)) [[likely]]
      return;
    sluice_event event = place_;
    event.type = type;
    fill(event);
    notify(event);
  }
  void emit(uint32_t type) {
    emit(type, [](sluice_event& /*event*/) {});
  }
  void emit_batch(const Batch& batch, const Outputs& outputs);

  std::vector<const Instance*> instances() const;

 private:
  struct Listener {
    Listener(const Plugin& plugin, const Json& options, const sluice_run& run);
    Instance instance;
    sluice_listener table;
    int64_t every;
    uint32_t due = 0;
  };
  /// What an event's functions work on.
  struct Call;

  void notify(sluice_event& event);

  uint32_t due_ = 0;
  sluice_event place_ = sized<sluice_event>();
  std::list<Listener> listeners_;
  Recorder* recorder_ = nullptr;
  StepMetrics* metrics_ = nullptr;
  const Outputs* outputs_ = nullptr;
};

}  // namespace sluice
