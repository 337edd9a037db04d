#include "training/hooks.hpp"

#include <sluice/autograd.hpp>
#include <sluice/data.hpp>

#include "training/metrics.hpp"

namespace sluice {
namespace {

/// The events that "every" thins out, and in which a signal may record.
constexpr uint32_t step_events = SLUICE_EVENT_LAYER | SLUICE_EVENT_BATCH | SLUICE_EVENT_GRADIENTS;

}  // namespace

struct Hooks::Call {
  const Hooks& hooks;
  const sluice_event& event;

  void record_metric(const char* name, const Tensor& number) const {
    if (event.training != 0 && hooks.metrics_ != nullptr) hooks.metrics_->add(name, number);
  }
  Recorder& rows() const {
    if (event.type != SLUICE_EVENT_BATCH) throw Error("samples and instances can be recorded only in the batch event");
    return *hooks.recorder_;
  }
  void record(int32_t per, const char* name, sluice_tensor* values) const {
    per == SLUICE_PER_STEP ? record_metric(name, Tensor::borrow(values))
                           : rows().record(per, name, Tensor::borrow(values));
  }
  void record_array(int32_t per, const char* name, const sluice_array* values) const {
    if (per != SLUICE_PER_STEP) {
      rows().record(per, name, *values);
      return;
    }
    record_metric(name, Tensor::copy_of(values->data, {values->shape, values->shape + values->rank}, values->dtype));
  }
  static sluice_tensor* output(void* self, const char* name) {
    const Outputs* outputs = static_cast<const Call*>(self)->hooks.outputs_;
    return outputs != nullptr ? outputs->find(name) : nullptr;
  }
};

Hooks::Listener::Listener(const Plugin& plugin, const Json& options, const sluice_run& run)
    : instance(plugin, options, {.run = &run}),
      table(instance.table<sluice_listener>(&sluice_listener::notify)),
      every(plugin.kind == SLUICE_KIND_SIGNAL ? options.at("every").get<int64_t>() : 1) {}

Hooks::Hooks(const Config& config, const sluice_run& run) {
  for (const char* key : {"signals", "loggers"}) {
    for (const Json& entry : config[key]) {
      within(config.origin.place(key), [&] { listeners_.emplace_back(config.plugin(entry), entry, run); });
    }
  }
}

void Hooks::record_into(Recorder& recorder, StepMetrics* metrics) {
  recorder_ = &recorder;
  metrics_ = metrics;
}

void Hooks::enter(const char* split, int64_t epoch, int64_t step) {
  place_.split = split;
  place_.training = std::string_view(split) == "train" ? 1 : 0;
  place_.epoch = epoch;
  place_.step = step;
  due_ = 0;
  for (Listener& listener : listeners_) {
    const bool rests = place_.training != 0 && step % listener.every != 0;
    listener.due = listener.table.events & (rests ? ~step_events : ~0U);
    due_ |= listener.due;
  }
}

void Hooks::emit_batch(const Batch& batch, const Outputs& outputs) {
  outputs_ = &outputs;
  recorder_->begin_batch(place_.split, place_.epoch, place_.step, batch);
  emit(SLUICE_EVENT_BATCH, [&](sluice_event& event) { event.batch = &batch; });
  outputs_ = nullptr;
}

void Hooks::notify(sluice_event& event) {
  const GradMode no_gradients(false);
  Call call{*this, event};
  event.self = &call;
  event.output = Call::output;
  for (const Listener& listener : listeners_) {
    if ((listener.due & event.type) == 0) continue;
    const bool records = listener.instance.plugin().kind == SLUICE_KIND_SIGNAL && (event.type & step_events) != 0;
    event.record = records ? callback<&Call::record> : nullptr;
    event.record_array = records ? callback<&Call::record_array> : nullptr;
    const sluice_status status = listener.table.notify(listener.instance.self(), &event);
    if (status != SLUICE_OK) within(text("at step ", event.step), [&] { listener.instance.check(status); });
  }
}

std::vector<const Instance*> Hooks::instances() const {
  std::vector<const Instance*> all;
  for (const Listener& listener : listeners_) all.push_back(&listener.instance);
  return all;
}

}  // namespace sluice
