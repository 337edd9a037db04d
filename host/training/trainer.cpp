#include "training/trainer.hpp"

#include <sluice/autograd.hpp>
#include <sluice/functions.hpp>

#include "store/reader.hpp"
#include "terminal/messages.hpp"
#include "training/summary.hpp"
#include "training/validation.hpp"
#include "training/weights.hpp"

namespace sluice {

Trainer::Trainer(Session& session, Ranks& ranks, RunFolder folder, bool resume)
    : session_(session),
      ranks_(ranks),
      folder_(std::move(folder)),
      attempt_(folder_, resume, state_, ranks),
      epochs_(session.config["epochs"]),
      max_steps_(session.config["max_steps"].is_null() ? INT64_MAX : session.config["max_steps"].get<int64_t>()),
      accumulate_(session.config["accumulate"]) {
  EditLog(folder_).apply(0, at_.edit_entries, session.data.catalog(), curation_);
  ranks.average_gradients_of(session.model.tensors_with({SLUICE_TRAINABLE}));
}

int Trainer::run() {
  const std::string folder = fs::absolute(folder_.path);
  const auto last_epoch = [&] { return at_.history.empty() ? Json::object() : at_.history.back(); };
  try {
    write_summary("running", last_epoch());
    session_.hooks.enter("train", at_.epoch, at_.step);
    session_.hooks.emit(SLUICE_EVENT_START, [&](sluice_event& event) { event.folder = folder.c_str(); });
    while (at_.epoch < epochs_ && !monitor_.has_lost_patience(at_) && train_epoch()) end_epoch();
    if (at_.epoch < epochs_ && monitor_.has_lost_patience(at_)) {
      info("stopped early after ", at_.epoch, " epochs; to go on, raise early_stopping.patience and resume");
    }
    checkpoint();
    if (stop_signal_ != 0) {
      write_summary("interrupted", last_epoch());
    } else {
      // These figures come after the checkpoint, so that a run which goes on does not keep a half epoch's rows.
      finish(at_.step > at_.epoch_first_step || at_.history.empty() ? measure() : last_epoch());
    }
    session_.hooks.emit(SLUICE_EVENT_STOP);
    return stop_signal_;
  } catch (const NonFiniteLoss&) {
    journal_.commit();  // the rows that lead up to it show the cause
    write_summary("failed", last_epoch());
    throw;
  } catch (...) {
    guard([&] { write_summary("failed", last_epoch()); });
    throw;
  }
}

bool Trainer::train_epoch() {
  const Split& split = session_.data.split("train");
  std::vector<int64_t> order = members_of(*split.catalog);
  if (session_.config["data"]["shuffle"] == true && !split.source->is_stream()) {
    shuffle(order, Random(session_.run.seed).fork(shuffling).fork(at_.epoch));
  }
  const Clock::time_point started = Clock::now();
  std::unique_ptr<Loader> loader;
  while (at_.cursor < std::ssize(order) && !is_at_step_limit()) {
    const Coordinator::Decision decision = coordinator_.before_step(at_);
    if (decision.met) journal_.publish_steps(false);
    stop_signal_ = decision.stop_signal;
    if (stop_signal_ != 0) break;
    if (decision.checkpoint) checkpoint();
    if (decision.edit_entries > at_.edit_entries) {
      loader.reset();  // what it has fetched ahead is out of date
      apply_edits(decision.edit_entries);
    }
    if (!loader) loader.reset(new Loader(session_.load(split, order, at_.cursor, at_.epoch, curation_)));
    if (loader->remaining() > 0) step(*loader);
    if (at_.step == first_step_ + 1 && first_step_seconds_ == 0) first_step_seconds_ = seconds_since(started);
    at_.cursor = loader->plan().cursor_after(loader->consumed());
    if (ranks_.leads())
      progress_.update(
          {at_.epoch, epochs_, at_.step, std::min(planned_steps(), max_steps_), samples_, journal_.recent_loss()});
  }
  journal_.publish_steps(true);
  training_seconds_ += seconds_since(started);
  return at_.cursor == std::ssize(order);
}

void Trainer::step(Loader& loader) {
  session_.hooks.enter("train", at_.epoch, at_.step);
  const int64_t batches = std::min(accumulate_, loader.remaining());
  const int64_t samples = loader.plan().samples_in(loader.consumed(), batches);
  // The update follows the mean over all of its samples. The ranks' gradients are averaged, hence their number.
  const double scale = ranks_.count() / static_cast<double>(samples);
  for (int64_t i = 0; i < batches; ++i) {
    Batch batch;
    phases_.time(Phase::load, [&] { batch = loader.next(); });
    const bool is_last = i + 1 == batches;
    if (batch.size() > 0) {
      learn_from(batch, scale, is_last);
    } else if (is_last && ranks_.count() > 1) {
      stand_in_for_missing_batch();
    }
  }
  session_.hooks.emit(SLUICE_EVENT_GRADIENTS);
  const double lr = schedule_.rate(at_.step, planned_steps(), at_.epoch);
  phases_.time(Phase::optimizer, [&] { state_.optimizer.step(lr); });
  phases_.time(Phase::readback, [&] { journal_.metrics().end_step(at_.epoch, at_.step, lr); });
  phases_.time(Phase::flush, [&] { journal_.flush_if_due(); });
  samples_ += samples;
  ++at_.step;
}

void Trainer::learn_from(const Batch& batch, double scale, bool averages) {
  Outputs outputs;
  phases_.time(Phase::forward, [&] {
    const GradMode with_gradients(true);
    outputs = session_.model.forward(session_.seams.forward, batch, true, &session_.hooks);
  });
  const Tensor loss = outputs["loss"];
  phases_.time(Phase::backward, [&] {
    auto& [kept_scale, weights] = loss_weights_;
    if (!weights || kept_scale != scale || weights.size(0) != batch.size())
      loss_weights_ = {scale, call<"aten::full_like">(loss, scale)};
    if (averages) ranks_.average_next_backward(loss);
    backend::backward(loss, batch[SLUICE_WEIGHTS] ? weights * batch[SLUICE_WEIGHTS] : weights);
  });
  phases_.time(Phase::signals, [&] {
    journal_.metrics().add_losses(loss, batch[SLUICE_INDICES]);
    session_.hooks.emit_batch(batch, outputs);
  });
}

/// A rank without samples must still take part in averaging. It adds the gradient of a blank sample, times zero.
void Trainer::stand_in_for_missing_batch() {
  const auto blank = [&](const sluice_array& type) {
    return unsqueeze(zeros({type.shape, type.shape + type.rank}, type.dtype, session_.run.device), 0);
  };
  Batch batch;
  set_slot(batch, SLUICE_INPUTS, blank(session_.data.view().input));
  set_slot(batch, SLUICE_TARGETS, blank(session_.data.view().target));
  set_slot(batch, SLUICE_INDICES, zeros({1}, SLUICE_INT64));
  const GradMode with_gradients(true);
  const Tensor loss = session_.model.forward(session_.seams.forward, batch, false, nullptr)["loss"];
  ranks_.average_next_backward(loss);
  backend::backward(loss, call<"aten::zeros_like">(loss));
}

int64_t Trainer::planned_steps() const {
  const int64_t samples = session_.data.catalog().train().size() - std::ssize(curation_.discarded);
  const int64_t per_step = session_.run.batch_size * ranks_.count() * accumulate_;
  return at_.epoch_first_step + ((epochs_ - at_.epoch) * ((samples + per_step - 1) / per_step));
}

void Trainer::apply_edits(int64_t entries) {
  EditLog(folder_).apply(at_.edit_entries, entries, session_.data.catalog(), curation_);
  at_.edit_entries = entries;
  info("edits take effect at step ", at_.step, ": in all ", curation_.discarded.size(), " discarded, ",
       curation_.labels.size(), " relabelled, ", curation_.weights.size(), " weighted",
       curation_.discarded_instances.empty()
           ? ""
           : text(", ", curation_.discarded_instances.size(), " instances discarded"));
}

Json Trainer::measure() {
  Json figures{{"epoch", at_.epoch}, {"step", at_.step}, {"train.loss", at_.epoch_loss_sum / at_.epoch_samples}};
  if (!session_.data.has("val")) return figures;
  phases_.time(Phase::validation, [&] {
    ranks_.broadcast(session_.model.tensors_with({SLUICE_BUFFER, SLUICE_TRANSIENT}));
    const Metrics metrics =
        evaluate(session_, ranks_, session_.data.split("val"), at_.epoch, at_.step,
                 [&](const Batch& /*batch*/, const Outputs& /*outputs*/) { journal_.flush_if_due(); });
    journal_.publish("val", at_.epoch, at_.step, metrics);
    for (const auto& [name, value] : metrics) figures["val." + name] = value;
  });
  return figures;
}

void Trainer::end_epoch() {
  if (at_.step == at_.epoch_first_step)
    throw BadInput(folder_.edits(), ": every sample is discarded; restore some with sluice curate");
  at_.history.push_back(measure());
  if (monitor_.keeps_best() && monitor_.is_new_best(at_)) {
    at_.best_epoch = at_.epoch;
    state_.best_weights = state_dict(session_.model);
    if (ranks_.leads()) write_weights(folder_.best_weights(), state_.best_weights);
  }
  info("epoch ", at_.epoch + 1, '/', epochs_, describe_figures(at_.history.back()));
  if (monitor_.has_lost_patience(at_)) info("the best weights are from epoch ", at_.best_epoch + 1);
  ++at_.epoch;
  at_.cursor = 0;
  at_.epoch_first_step = at_.step;
  at_.epoch_loss_sum = at_.epoch_samples = 0;
}

void Trainer::checkpoint() {
  journal_.publish_steps(true);
  phases_.time(Phase::flush, [&] { store_ = journal_.commit(); });
  phases_.time(Phase::checkpoint, [&] {
    at_.rows = journal_.total_rows();
    save_checkpoint(state_, ranks_, folder_, session_.config["checkpoint"]["keep"]);
  });
  coordinator_.checkpoint_taken(at_.step);
}

void Trainer::finish(const Json& latest) {
  store_ = journal_.commit();
  for (const std::string& skipped : ranks_.gather(dump(session_.data.skipped())))
    session_.data.add_skipped(Json::parse(skipped));
  ranks_.on_leader([&] {
    write_weights(folder_.weights(), state_dict(session_.model));
    if (!state_.best_weights.empty()) write_weights(folder_.best_weights(), state_.best_weights);
    phases_.time(Phase::merge, [&] { store_.bytes += merge_segments(folder_, attempt_.number()); });
    write_summary("finished", latest);
    return "";
  });
}

void Trainer::write_summary(const std::string& status, const Json& latest) {
  if (!ranks_.leads()) return;
  const Json cost{{"steps", at_.step - first_step_},
                  {"training_seconds", training_seconds_},
                  {"first_step_seconds", first_step_seconds_},
                  {"seconds", phases_.seconds()},
                  {"flushes", store_.flushes},
                  {"bytes_written", store_.bytes},
                  {"collectives", ranks_.collectives()}};
  summarize(folder_, state_, status, latest, attempt_.changes(), cost);
}

}  // namespace sluice
