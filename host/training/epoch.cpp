// One pass over the training set, and what follows it.
#include <thread>

#include "data/block_order.hpp"
#include "run/label_version.hpp"
#include "terminal/messages.hpp"
#include "training/evaluation.hpp"
#include "training/loop.hpp"
#include "training/schedule.hpp"
#include "training/weights.hpp"

namespace sluice {
namespace {

std::vector<int64_t> order_of_epoch(const Session& session, int64_t epoch) {
  const Split& split = session.data.split("train");
  std::vector<int64_t> order = members_of(*split.catalog);
  if (session.settings.data.shuffle && !split.source->is_stream())
    shuffle(order, Random(session.run.seed).fork(shuffling).fork(epoch));
  return order;
}

/// Whether an epoch's order depends on more than the seed, so that checkpoints must keep it.
bool is_order_chosen(const Session& session) {
  return session.sampler ||
         (session.settings.data.shuffle && !session.data.split("train").source->block_starts().empty());
}

std::vector<int64_t> choose_order(Loop& loop, std::vector<int64_t> order) {
  Session& session = loop.session;
  const Split& split = session.data.split("train");
  const std::unordered_set<int64_t> left_out = left_out_of(*split.catalog, loop.state.curations["train"]);
  const auto is_left_out = [&](int64_t sample) { return left_out.contains(sample); };
  if (std::ranges::all_of(order, is_left_out)) return order;
  std::erase_if(order, is_left_out);
  if (session.sampler) order = session.sampler->choose(loop, order);
  if (split.source->block_starts().empty() || (session.sampler && !session.sampler->shuffles())) return order;
  return shuffle_by_blocks(*split.source, order,
                           Random(session.run.seed).fork(laying_blocks).fork(loop.state.position.epoch));
}

/// Loads the rest of the epoch, and works out from it how many steps the run has, if later epochs are as long.
std::unique_ptr<Loader> plan_rest_of_epoch(const Loop& loop, const std::vector<int64_t>& order) {
  const Session& session = loop.session;
  const Settings& settings = session.settings;
  Position& at = loop.state.position;
  std::unique_ptr<Loader> loader =
      session.load(session.data.split("train"), order, at.cursor, at.epoch, loop.state.curations["train"]);
  const int64_t in_this_epoch = (loader->remaining() + settings.accumulate - 1) / settings.accumulate;
  const int64_t in_each_later =
      steps_per_epoch(session, loop.state, order, settings.data.batch_size * loop.ranks.count() * settings.accumulate);
  replan(settings, at, at.step + in_this_epoch + ((settings.epochs - at.epoch - 1) * in_each_later));
  return loader;
}

void apply_edits(const Loop& loop, int64_t entries) {
  Position& at = loop.state.position;
  if (entries <= at.edit_entries) return;
  EditLog(loop.run.folder()).apply(at.edit_entries, entries, loop.session.data.catalog(), loop.state.curations);
  at.edit_entries = entries;
  for (const auto& [split, sum] : loop.state.curations) {
    if (sum.discarded.empty() && sum.labels.empty() && sum.weights.empty() && sum.discarded_instances.empty() &&
        sum.parts.empty() && split != "train")
      continue;
    info("edits take effect at step ", at.step, split == "train" ? "" : " in validation", ": in all ",
         sum.discarded.size(), " discarded, ", sum.labels.size(), " relabelled, ", sum.weights.size(), " weighted",
         sum.discarded_instances.empty() ? "" : text(", ", sum.discarded_instances.size(), " instances discarded"),
         sum.parts.empty() ? "" : text(", ", sum.parts.size(), " of the ", sum.name_of_parts, " edited"));
  }
}

/// Does what the clock, a signal, or the user's commands and edits ask for. False if the run must stop.
bool poll_commands(Loop& loop, std::unique_ptr<Loader>& loader) {
  Position& at = loop.state.position;
  const Coordinator::Decision decision = loop.coordinator.before_step(at.step, loop.recording.has_logger_failed());
  if (decision.met) loop.recording.publish_steps(at, false);
  loop.stop_signal = decision.stop_signal;
  if (loop.stop_signal != 0) return false;
  const bool is_asked = decision.has_commands && loop.steering.take_up_commands(at);
  if (decision.checkpoint || (is_asked && !loop.coordinator.has_checkpoint_of(at.step))) checkpoint(loop);
  if (decision.has_commands) loop.steering.acknowledge();
  if (loop.steering.has_to_stop()) return false;
  if (decision.edit_entries > at.edit_entries) {
    loader.reset();  // what it has fetched ahead is out of date
    apply_edits(loop, decision.edit_entries);
  }
  return true;
}

bool attend_between_steps(Loop& loop, std::unique_ptr<Loader>& loader) {
  while (poll_commands(loop, loader)) {
    if (!loop.steering.is_paused()) return true;
    const Clock::time_point started = Clock::now();
    std::this_thread::sleep_for(std::chrono::milliseconds(130));
    loop.paused_seconds += seconds_since(started);
    loop.progress.leave_out(Clock::now() - started);
  }
  return false;
}

void show_progress(const Loop& loop) {
  const Settings& settings = loop.session.settings;
  const Position& at = loop.state.position;
  if (!loop.ranks.leads()) return;
  loop.progress.update({.epoch = at.epoch,
                        .epochs = settings.epochs,
                        .step = at.step,
                        .steps = std::min(at.plan.steps, settings.max_steps.value_or(INT64_MAX)),
                        .samples = loop.samples_trained,
                        .loss = loop.recording.recent_loss()});
}

/// `own_rows` are those that belong to the checkpoint. A resume drops any after them.
void save_state(Loop& loop, const RowCounts& own_rows, const PluginStates& earlier) {
  Position& at = loop.state.position;
  const Clock::time_point started = Clock::now();
  loop.phases.time(Phase::flush, [&] { loop.recording.commit(); });
  loop.cost.commit_seconds += seconds_since(started);
  loop.phases.time(Phase::checkpoint, [&] {
    at.rows = loop.recording.total_rows(own_rows);
    save_checkpoint(loop.session, loop.state, loop.ranks, loop.run.folder(), earlier);
    if (loop.ranks.leads()) loop.data_watch.store_unreadable();
  });
  loop.coordinator.checkpoint_taken(at.step);
  loop.recording.require_loggers_well();
}

PluginStates states_of_signals(const Loop& loop) {
  PluginStates states;
  for (const Instance* instance : loop.session.listeners.instances()) {
    if (instance->plugin().kind != SLUICE_KIND_SIGNAL || !instance->has_state()) continue;
    if (states.empty()) loop.recording.flush();  // work that they have put off belongs to their state
    states[instance] = instance->save();
  }
  return states;
}

Measured validate(Loop& loop) {
  Session& session = loop.session;
  const Position& at = loop.state.position;
  apply_edits(loop, loop.coordinator.before_validation(at.step));
  loop.ranks.broadcast(session.model.tensors_with({SLUICE_BUFFER, SLUICE_TRANSIENT}));
  const PluginStates states_before = states_of_signals(loop);
  const RowCounts rows_before = loop.recording.own_rows();
  const auto flush = [&](const Batch& /*batch*/, const Outputs& /*outputs*/) { loop.recording.flush_if_due(); };
  Evaluation result = evaluate(session, loop.ranks, session.data.split("val"), loop.state.curations["val"], at.epoch,
                               at.step, flush, true);
  if (result.stop_signal != 0) {  // a scheduler's patience may be shorter than the pass
    loop.stop_signal = result.stop_signal;
    save_state(loop, rows_before, states_before);
    throw StoppedInValidation();
  }
  if (!result.not_finite.empty()) {
    save_state(loop, rows_before, states_before);  // so that the epoch's training is not lost
    throw NonFiniteLoss(
        "the validation loss is not finite after step ", at.step, ", for the samples ", listed(result.not_finite, 32),
        ". Discard them with sluice curate (with val in a column \"split\") and go on with --resume; if that is all "
        "of them, lower optimizer.lr in a new run");
  }
  loop.recording.publish("val", at.epoch, at.step, result.measured.figures);
  result.measured.labels =
      label_version(loop.state.curations["val"], *session.data.split("val").catalog, loop.state.validation_changed_at);
  return result.measured;
}

/// Validates the best weights on the labels of the epoch that has just ended. Nothing of this pass is recorded.
EpochRecord measure_best_again(Loop& loop) {
  Session& session = loop.session;
  const Position& at = loop.state.position;
  const NamedTensors latest = state_dict(session.model);
  put_back(session.model, loop.state.best_weights);
  RowBuffer unrecorded(session.seams.enqueue);
  RowBuffer& recorded = *session.listeners.send_rows_to(unrecorded);
  const auto drop_rows = [&](const Batch& /*batch*/, const Outputs& /*outputs*/) { unrecorded.take(); };
  const Evaluation result = evaluate(session, loop.ranks, session.data.split("val"), loop.state.curations["val"],
                                     at.epoch, at.step, drop_rows);
  session.listeners.send_rows_to(recorded);
  put_back(session.model, latest);

  EpochRecord best = at.best();
  std::erase_if(best.figures, [](const auto& figure) { return figure.first.starts_with("val."); });
  for (const auto& [name, value] : result.measured.figures) best.figures.emplace_back("val." + name, value);
  best.validation_labels = at.history.back().validation_labels;
  return best;
}

/// Such as "  train loss 0.3512  val accuracy 0.8731". It leaves signals' figures out, as there may be hundreds.
std::string describe_figures(const Figures& figures, const Labelling& labelling) {
  std::vector<std::string> shown{"train.loss", "val.loss"};
  for (const FigureName& figure : labelling.task().figure_names(labelling)) shown.push_back(text("val.", figure.name));
  std::string line;
  for (std::string name : shown) {
    const double value = find_figure(figures, name).value_or(NAN);
    std::ranges::replace(name, '.', ' ');
    if (!std::isnan(value)) line += text("  ", name, ' ', fixed(value, 4));
  }
  return line;
}

}  // namespace

bool train_epoch(Loop& loop) {
  Position& at = loop.state.position;
  std::vector<int64_t>& chosen = loop.state.chosen_samples;
  std::vector<int64_t> order = chosen.empty() ? order_of_epoch(loop.session, at.epoch) : chosen;
  const int64_t step_limit = loop.session.settings.max_steps.value_or(INT64_MAX);
  const Clock::time_point started = Clock::now();
  std::unique_ptr<Loader> loader;
  while (at.cursor < std::ssize(order) && at.step < step_limit && attend_between_steps(loop, loader)) {
    if (at.cursor == 0 && is_order_chosen(loop.session)) order = chosen = choose_order(loop, std::move(order));
    if (!loader) loader = plan_rest_of_epoch(loop, order);
    if (loader->remaining() == 0) {  // all that is left has been discarded
      at.cursor = std::ssize(order);
      break;
    }
    step(loop, *loader);
    if (loop.cost.steps == 1) loop.cost.first_step_seconds = seconds_since(started) - loop.paused_seconds;
    show_progress(loop);
  }
  loop.recording.publish_steps(at, true);
  loop.cost.training_seconds += seconds_since(started) - std::exchange(loop.paused_seconds, 0);
  if (loader) loader->require_enough_read(loop.ranks);
  return at.cursor == std::ssize(order);
}

Measured measure(Loop& loop) {
  const Position& at = loop.state.position;
  Measured measured;
  if (loop.session.data.has("val")) loop.phases.time(Phase::validation, [&] { measured = validate(loop); });
  for (auto& [name, value] : measured.figures) name.insert(0, "val.");
  measured.figures.emplace(measured.figures.begin(), "train.loss", at.epoch_loss_sum / at.epoch_samples);
  return measured;
}

void end_epoch(Loop& loop) {
  const Session& session = loop.session;
  Position& at = loop.state.position;
  if (at.step == at.epoch_first_step)
    throw BadInput(loop.run.folder().edits(), ": every sample is discarded; restore some with sluice curate");
  loop.data_watch.check_files(loop.ranks, false);
  Measured measured = measure(loop);
  at.history.push_back({at.epoch, at.step, measured.figures, measured.labels});
  at.by_class = std::move(measured.by_class);
  if (loop.monitor.best_is_outdated(at))
    loop.phases.time(Phase::validation, [&] { loop.monitor.start_over(at, measure_best_again(loop)); });
  if (loop.monitor.judge(at)) {
    loop.state.best_weights = state_dict(session.model);
    if (loop.ranks.leads()) write_weights(loop.run.folder().best_weights(), session, loop.state.best_weights);
  }
  info("epoch ", at.epoch + 1, '/', session.settings.epochs,
       describe_figures(measured.figures, session.data.catalog().labels),
       measured.labels.is_edited() ? "  val on " + describe(measured.labels) : "");
  ++at.epoch;
  at.cursor = 0;
  loop.state.chosen_samples.clear();
  at.epoch_first_step = at.step;
  at.epoch_loss_sum = 0;
  at.epoch_samples = 0;
}

void checkpoint(Loop& loop, const PluginStates& earlier) {
  loop.recording.publish_steps(loop.state.position, true);
  save_state(loop, loop.recording.own_rows(), earlier);
}

}  // namespace sluice
