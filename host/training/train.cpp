#include "training/train.hpp"

#include "ranks/machine.hpp"
#include "run/attempts.hpp"
#include "terminal/messages.hpp"
#include "training/loop.hpp"
#include "training/weights.hpp"

namespace sluice {
namespace {

Measured last_epoch(const Position& at) {
  if (at.history.empty()) return {};
  return {at.history.back().figures, at.by_class, at.history.back().validation_labels};
}

void write_summary(const Loop& loop, const char* status, const Measured& latest) {
  if (!loop.ranks.leads()) return;
  const Session& session = loop.session;
  Summary summary{.status = status,
                  .position = loop.state.position,
                  .latest = latest,
                  .classes = session.data.catalog().labels.classes,
                  .optimizations = session.seams.reports(),
                  .device = backend::device_name(session.run.device),
                  .ranks = session.run.rank_count,
                  .threads_per_rank = session.run.compute_threads,
                  .skipped = session.data.omissions().found(),
                  .blank_photos = session.data.blank_photos().found(),
                  .cost = loop.cost};
  for (const auto& [name, split] : session.data.catalog().splits)
    summary.unlabelled[name] = std::ssize(split.unlabelled);
  summary.cost.seconds = loop.phases.seconds();
  summary.cost.flushes = loop.run.totals().flushes;
  summary.cost.bytes_written = loop.run.totals().bytes;
  summary.cost.collectives = loop.ranks.collectives();
  summary.cost.peak_host_bytes = peak_host_bytes();
  summary.cost.peak_device_bytes = backend::peak_device_bytes(session.run.device);
  loop.run.write_summary(summary);
}

void warn_of_omissions(const Loop& loop) {
  int64_t unreadable = 0;
  int64_t unlabelled = 0;
  for (const auto& [split, samples] : loop.session.data.omissions().found()) {
    const int64_t without_label =
        std::ranges::count_if(samples, [](const auto& sample) { return sample.second == has_no_label; });
    unlabelled += without_label;
    unreadable += std::ssize(samples) - without_label;
  }
  const fs::path list = loop.run.folder().skipped();
  if (unreadable > 0) warn("skipped ", unreadable, " unreadable samples, listed in ", list);
  if (unlabelled > 0) warn("left out ", counted(unlabelled, "sample"), " with nothing labelled, listed in ", list);
}

/// Says what did not happen that the user may be counting on.
void warn_of_what_was_idle(const Loop& loop) {
  const Settings& settings = loop.session.settings;
  const Position& at = loop.state.position;
  std::string limit = text("epochs, as with --set epochs=", at.epoch + 1);
  if (at.epoch < settings.epochs) limit = loop.monitor.has_lost_patience() ? "early_stopping.patience" : "max_steps";
  if (EditLog(loop.run.folder()).alters_data_after(at.edit_entries, loop.session.data.catalog())) {
    warn(
        "the latest edits have not taken effect, since the run has reached its end; to train with them, resume and "
        "raise ",
        limit);
  } else if (loop.cost.steps == 0 && loop.session.has_begun) {
    info("the run had reached its end, so nothing was trained; to go on, raise ", limit);
  }
  if (settings.monitor.keeps_best && at.best_epoch < 0)
    warn("no epoch has ended with keep_best on, so there is no best.safetensors");
  for (const OptimizationReport& report : loop.session.seams.reports()) {
    const auto is_named = [&](const PluginChoice& choice) {
      return !choice.is_implied && report.name == choice.plugin->name;
    };
    const bool was_idle = loop.cost.steps > 0 && report.status_in_use() != report.status_at_start();
    // Under "all", some have nothing to do in most runs. One that had calls and could take none is still worth a line.
    if (was_idle && (!report.passed_on.empty() || std::ranges::any_of(settings.optimizations, is_named)))
      info(report.name, ": ", report.status_in_use());
  }
}

/// Of the weights that `predict` takes.
void write_adapter(const Loop& loop) {
  const RunFolder& folder = loop.run.folder();
  const bool has_best = loop.session.settings.monitor.keeps_best && !loop.state.best_weights.empty();
  const fs::path adapter = folder.path / "adapter";
  loop.session.model.write_folder(has_best ? folder.best_weights() : folder.weights(), fs::absolute(adapter));
  info("the adapter is in ", adapter);
}

void finish(Loop& loop) {
  const Session& session = loop.session;
  const Position& at = loop.state.position;
  // A part of an epoch is measured after the checkpoint, so that a run which goes on does not keep its rows.
  const Measured latest = at.step > at.epoch_first_step || at.history.empty() ? measure(loop) : last_epoch(at);
  loop.recording.commit();
  for (const std::string& skipped : loop.ranks.gather(dump(session.data.omissions().found())))
    session.data.omissions().add(Json::parse(skipped));
  for (const std::string& blank : loop.ranks.gather(dump(session.data.blank_photos().found())))
    session.data.blank_photos().add(Json::parse(blank));
  loop.ranks.on_leader([&] {
    write_weights(loop.run.folder().weights(), session, state_dict(session.model));
    if (!loop.state.best_weights.empty())
      write_weights(loop.run.folder().best_weights(), session, loop.state.best_weights);
    if (session.model.is_adapter()) write_adapter(loop);
    loop.phases.time(Phase::merge, [&] { loop.run.merge_rows(); });
    if (loop.steering.has_to_stop()) {
      write_summary(loop, "stopped", latest);
      info("stopped at step ", at.step, ", as commanded; --resume goes on from there");
    } else {
      write_summary(loop, "finished", latest);
      warn_of_what_was_idle(loop);
    }
    return "";
  });
}

/// See SLUICE_PER_EMBEDDING.
int64_t first_epoch_to_embed(const Loop& loop) {
  int64_t since = 0;
  for (const Attempt& attempt : read_attempts(loop.run.folder().attempts())) {
    const auto kept = attempt.kept_rows.find("embeddings/train");
    const bool lacks_rows = kept == attempt.kept_rows.end() || kept->second == 0;
    if (lacks_rows || attempt.has_changed("data")) since = attempt.step;
  }
  const std::vector<EpochRecord>& ended = loop.state.position.history;
  return since == 0 ? 0 : 1 + std::ranges::count_if(ended, [&](const EpochRecord& e) { return e.step < since; });
}

void run_to_the_end(Loop& loop) {
  Listeners& listeners = loop.session.listeners;
  const int64_t epochs = loop.session.settings.epochs;
  const Position& at = loop.state.position;
  const std::string folder = fs::absolute(loop.run.folder().path);
  write_summary(loop, "running", last_epoch(at));
  listeners.enter("train", at.epoch, at.step);
  listeners.emit(SLUICE_EVENT_START, [&](sluice_event& event) {
    event.folder = folder.c_str();
    event.value = static_cast<double>(first_epoch_to_embed(loop));
  });

  Clock::time_point summarized_at = Clock::now();
  while (at.epoch < epochs && !loop.monitor.has_lost_patience() && train_epoch(loop)) {
    end_epoch(loop);
    if (at.epoch == epochs || seconds_since(summarized_at) < 5)
      continue;  // for those who watch, at no cost to short epochs
    write_summary(loop, "running", last_epoch(at));
    summarized_at = Clock::now();
  }

  if (loop.monitor.has_lost_patience() && at.best_epoch >= 0)
    info("the best weights are from epoch ", at.best_epoch + 1);
  if (loop.monitor.has_lost_patience() && at.epoch < epochs)
    info("stopped early after ", at.epoch, " epochs; to go on, raise early_stopping.patience and resume");
  if (loop.stop_signal == 0 && loop.cost.steps > 0) loop.data_watch.check_files(loop.ranks, true);
  checkpoint(loop);
  if (loop.stop_signal != 0) {
    write_summary(loop, "interrupted", last_epoch(at));
  } else {
    finish(loop);
    loop.recording.require_loggers_well();
  }
  warn_of_omissions(loop);
  listeners.emit(SLUICE_EVENT_STOP);
}

void record_failure(Loop& loop) {
  guard([&] {
    if (loop.ranks.leads()) loop.data_watch.store_unreadable();
    write_summary(loop, "failed", last_epoch(loop.state.position));
    warn_of_omissions(loop);
  });
}

}  // namespace

int train(Session& session, Ranks& ranks, const Destination& destination) {
  Monitor monitor(session.config, session.data.catalog().labels);
  TrainingState state(session);
  RunWriter run(destination.folder);
  DataWatch data_watch(session, run);
  const int64_t stale_commands = CommandLog(run.folder()).count();
  begin_attempt(session, ranks, destination, run, data_watch, state);
  if (monitor.catch_up(state.position)) state.best_weights = state_dict(session.model);
  ranks.average_gradients_of(session.model.tensors_with({SLUICE_TRAINABLE}));

  Recording recording(session, ranks, run, state.position.rows);
  Steering steering(session.settings, run.folder(), ranks, stale_commands);
  Coordinator coordinator(session.settings.checkpoint, run.folder(), ranks, steering, state.position.step);
  Phases phases(session.listeners);
  Progress progress(state.position.step);
  Loop loop{session, ranks, run, data_watch, state, monitor, recording, steering, coordinator, phases, progress};
  try {
    run_to_the_end(loop);
  } catch (const StoppedInValidation&) {
    write_summary(loop, "interrupted", last_epoch(state.position));
    session.listeners.emit(SLUICE_EVENT_STOP);
  } catch (const NonFiniteLoss&) {
    recording.commit();  // the rows that lead up to it show the cause
    record_failure(loop);
    throw;
  } catch (...) {
    record_failure(loop);
    throw;
  }
  return loop.stop_signal;
}

}  // namespace sluice
