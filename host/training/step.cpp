// One update of the weights.
#include <sluice/autograd.hpp>
#include <sluice/functions.hpp>

#include "training/loop.hpp"
#include "training/schedule.hpp"

namespace sluice {
namespace {

void learn_from(Loop& loop, const Batch& batch, double scale, bool averages) {
  Session& session = loop.session;
  Outputs outputs;
  loop.phases.time(Phase::forward, [&] {
    const GradMode with_gradients(true);
    outputs = session.model.forward(session.seams.forward, batch, true, &session.listeners);
  });
  const Tensor loss = outputs["loss"];
  loop.phases.time(Phase::backward, [&] {
    Tensor& scales = loop.loss_scale.for_each_sample;
    if (!scales || loop.loss_scale.value != scale || scales.size(0) != batch.size()) {
      loop.loss_scale.value = scale;
      scales = call<"aten::full_like">(loss, scale);
    }
    if (averages) loop.ranks.average_next_backward(loss);
    backend::backward(loss, batch[SLUICE_WEIGHTS] ? scales * batch[SLUICE_WEIGHTS] : scales);
  });
  loop.phases.time(Phase::signals, [&] {
    loop.recording.metrics().add_losses(loss, batch[SLUICE_INDICES]);
    session.listeners.emit_batch(batch, outputs);
  });
}

/// A rank without samples must still take part in averaging. It adds the gradient of a blank sample, times zero.
void stand_in_for_missing_batch(const Loop& loop) {
  const Session& session = loop.session;
  const auto blank = [&](const sluice_array& type) {
    return unsqueeze(zeros({type.shape, type.shape + type.rank}, type.dtype, session.run.device), 0);
  };
  Batch batch;
  set_slot(batch, SLUICE_INPUTS, blank(session.data.view().input));
  set_slot(batch, SLUICE_TARGETS, blank(session.data.view().target));
  set_slot(batch, SLUICE_INDICES, zeros({1}, SLUICE_INT64));
  const GradMode with_gradients(true);
  const Tensor loss = session.model.forward(session.seams.forward, batch, false, nullptr)["loss"];
  loop.ranks.average_next_backward(loss);
  backend::backward(loss, call<"aten::zeros_like">(loss));
}

/// Makes the gradient the mean over the samples that were there, where that is fewer than were planned.
void allow_for_omitted_samples(const Loop& loop, int64_t planned, int64_t own) {
  std::vector<double> present{static_cast<double>(own)};
  loop.ranks.sum(present);
  if (present[0] == 0) {
    loop.state.optimizer.clear_gradients();
  } else if (present[0] < static_cast<double>(planned)) {
    loop.state.optimizer.scale_gradients(static_cast<double>(planned) / present[0]);
  }
}

}  // namespace

void step(Loop& loop, Loader& loader) {
  Session& session = loop.session;
  Position& at = loop.state.position;
  session.listeners.enter("train", at.epoch, at.step);
  const int64_t batches = std::min(session.settings.accumulate, loader.remaining());
  const int64_t samples = loader.plan().samples_in(loader.consumed(), batches);
  // The update follows the mean over all of its samples. The ranks' gradients are averaged, hence their number.
  const double scale = loop.ranks.count() / static_cast<double>(samples);
  int64_t own_samples = 0;
  for (int64_t i = 0; i < batches; ++i) {
    Batch batch;
    loop.phases.time(Phase::load, [&] { batch = loader.next(); });
    own_samples += batch.size();
    const bool is_last = i + 1 == batches;
    if (batch.size() > 0) {
      learn_from(loop, batch, scale, is_last);
    } else if (is_last && loop.ranks.count() > 1) {
      stand_in_for_missing_batch(loop);
    }
  }
  if (session.data.may_omit_samples()) allow_for_omitted_samples(loop, samples, own_samples);
  session.listeners.emit(SLUICE_EVENT_GRADIENTS);
  const double lr = learning_rate(session.settings, at);
  loop.phases.time(Phase::optimizer, [&] { loop.state.optimizer.step(lr); });
  loop.phases.time(Phase::readback, [&] { loop.recording.metrics().end_step(at.epoch, at.step, lr); });
  loop.phases.time(Phase::flush, [&] { loop.recording.flush_if_due(); });
  at.cursor = loader.plan().cursor_after(loader.consumed());
  ++at.step;
  ++loop.cost.steps;
  loop.samples_trained += samples;
}

}  // namespace sluice
