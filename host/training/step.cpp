// One update of the weights.
#include <sluice/autograd.hpp>
#include <sluice/functions.hpp>

#include "data/collate.hpp"
#include "training/loop.hpp"

namespace sluice {
namespace {

/// Returns how much the batch counts in the update's mean, if that is not just its number of samples.
Tensor learn_from(Loop& loop, const Batch& batch, double scale, bool averages) {
  Session& session = loop.session;
  Session::Pass pass;
  loop.phases.time(Phase::forward, [&] {
    const GradMode with_gradients(true);
    pass = session.forward(batch, true);
  });
  const Tensor& losses = pass.to_minimize.losses;
  const Tensor positions = session.positions_in(batch);
  Tensor weights;
  loop.phases.time(Phase::backward, [&] {
    Tensor& scales = loop.loss_scale.for_each_sample;
    if (!scales || loop.loss_scale.value != scale || scales.size(0) != batch.size()) {
      loop.loss_scale.value = scale;
      scales = call<"aten::full_like">(losses, scale);
    }
    if (averages) loop.ranks.average_next_backward(losses);
    weights = batch[SLUICE_WEIGHTS] ? scales * batch[SLUICE_WEIGHTS] : scales;
    if (positions) weights = weights * positions;
    backend::backward(losses, weights);
  });
  loop.phases.time(Phase::signals, [&] {
    loop.recording.metrics().add_losses(pass.outputs["loss"], batch[SLUICE_INDICES], positions);
    session.listeners.emit_batch(batch, pass.outputs, weights);
  });
  const Tensor& counts = pass.to_minimize.counts;
  if (positions) return sum(counts ? counts * positions : positions);
  return counts ? sum(counts) : Tensor();
}

/// A rank without samples must still take part in averaging. It adds the gradient of a blank sample, times zero.
void stand_in_for_missing_batch(const Loop& loop) {
  const Batch batch = stand_in_batch(loop.session.data, loop.session.run.device);
  const GradMode with_gradients(true);
  const Tensor loss = loop.session.forward(batch, false, false).to_minimize.losses;
  loop.ranks.average_next_backward(loss);
  backend::backward(loss, call<"aten::zeros_like">(loss));
}

/// Makes the gradient a mean over what the batches turned out to hold: fewer samples than were `planned`, tokens,
/// or samples that a loss gives counts. `own` is this rank's part of that.
void correct_mean(const Loop& loop, int64_t planned, double own) {
  const double present = loop.ranks.sum(own);
  if (present == 0) {
    loop.state.optimizer.clear_gradients();
  } else if (present != static_cast<double>(planned)) {
    loop.state.optimizer.scale_gradients(static_cast<double>(planned) / present);
  }
}

}  // namespace

void step(Loop& loop, Loader& loader) {
  Session& session = loop.session;
  Position& at = loop.state.position;
  session.listeners.enter("train", at.epoch, at.step);
  session.losses.enter(at.epoch, at.step);
  const int64_t batches = std::min(session.settings.accumulate, loader.remaining());
  const int64_t samples = loader.plan().samples_in(loader.consumed(), batches);
  // The update follows the mean over all of its samples. The ranks' gradients are averaged, hence their number.
  const double scale = loop.ranks.count() / static_cast<double>(samples);
  double own_count = 0;
  for (int64_t i = 0; i < batches; ++i) {
    Batch batch;
    loop.phases.time(Phase::load, [&] { batch = loader.next(); });
    const bool is_last = i + 1 == batches;
    if (batch.size() > 0) {
      const Tensor count = learn_from(loop, batch, scale, is_last);
      own_count += count ? to_vector<double>(count)[0] : static_cast<double>(batch.size());
    } else if (is_last && loop.ranks.count() > 1) {
      stand_in_for_missing_batch(loop);
    }
  }
  if (session.data.may_omit_samples() || session.losses.has(SLUICE_LOSS_HAS_COUNTS) ||
      session.data.catalog().labels.task().counts_positions())
    correct_mean(loop, samples, own_count);
  session.listeners.emit(SLUICE_EVENT_GRADIENTS);
  const auto scheduled = [&](double peak) { return loop.steering.learning_rate(at, peak); };
  loop.phases.time(Phase::optimizer, [&] { loop.state.optimizer.step(scheduled); });
  loop.phases.time(Phase::readback, [&] {
    loop.recording.metrics().end_step(at.epoch, at.step, scheduled(session.settings.optimizer.lr));
  });
  loop.phases.time(Phase::flush, [&] { loop.recording.flush_if_due(); });
  at.cursor = loader.plan().cursor_after(loader.consumed());
  ++at.step;
  ++loop.cost.steps;
  loop.samples_trained += samples;
}

}  // namespace sluice
