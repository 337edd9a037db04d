// sluice train and sluice check.
#include <csignal>

#include "cli/commands.hpp"
#include "data/arena.hpp"
#include "data/overlap.hpp"
#include "ranks/interrupt.hpp"
#include "ranks/process.hpp"
#include "terminal/messages.hpp"
#include "training/data_watch.hpp"
#include "training/monitor.hpp"
#include "training/train.hpp"
#include "training/weights.hpp"

namespace sluice {
namespace {

void describe_run(const Session& session) {
  int64_t parameters = 0;
  for (const Tensor& tensor : session.model.tensors_with({SLUICE_TRAINABLE})) parameters += tensor.numel();
  const Catalog& data = session.data.catalog();
  const char* of_classes = data.labels.task().has_vocabulary() ? " different tokens" : " classes";
  info(session.model.instance().plugin().name, " with ", parameters, " parameters on ",
       backend::device_name(session.run.device), ", ",
       session.run.rank_count > 1 ? text(session.run.rank_count, " ranks of ") : "", session.run.compute_threads,
       session.run.compute_threads > 1 ? " threads; " : " thread; ", data.train().size(), " training samples of ",
       data.input.shape, session.data.has("val") ? text(" and ", data.splits.at("val").size(), " for validation") : "",
       data.labels.classes.empty() ? "" : text(", in ", data.labels.classes.size(), of_classes));
  for (const auto& [name, split] : data.splits) {
    if (!split.unlabelled.empty())
      info("left out of ", name, " for having no label: ", counted(std::ssize(split.unlabelled), "sample"));
  }
  if (session.settings.data.shuffle && session.data.split("train").source->is_stream()) {
    info("the training set is a stream, so it is read in its own order");
  }
  std::vector<std::string> active;
  for (const OptimizationReport& report : session.seams.reports()) {
    if (report.is_bound()) {
      active.push_back(report.name);
    } else {
      info(report.name, ": ", report.status_at_start());
    }
  }
  if (!active.empty()) info("active: ", joined(active));
}

void describe_first_sample(const Data& data) {
  const Labelling& labelling = data.catalog().labels;
  Arena arena;
  const Data::Sample sample = data.first_labelled_sample(data.split("train"), arena);
  if (const std::string shown = labelling.task().describe(sample, labelling); !shown.empty())
    info("sample ", data.catalog().train().id(sample.index), ' ', shown);
}

/// `sluice serve` on the run, for as long as this process lives. Nothing that happens to it reaches the run.
void start_server(const TrainRequest& request, const Config& config) {
  std::vector<std::string> arguments{"serve", "--wait", "--port", text(request.port)};
  for (const std::string folder : config.resolved.at("plugin_path"))
    arguments.insert(arguments.end(), {"--plugin-path", folder});
  arguments.insert(arguments.end(), {"--", request.out});
  start_self(arguments, {.own_group = true});
}

int train_this_rank(const TrainRequest& request, const Placement& placement) {
  if (placement.rank > 0) silence_notes();
  const Clock::time_point started = Clock::now();
  const Destination destination{
      {request.out}, request.resume, request.accept_changed_data, request.accept_changed_model};
  std::unique_ptr<Session> session;
  std::optional<Ranks> joined_ranks;
  const auto join = [&](Device device) -> Ranks& {
    return joined_ranks ? *joined_ranks : joined_ranks.emplace(placement, device);
  };
  session = open_session(load_config(request.source, destination.begun_config()), placement, destination, join);
  Ranks& ranks = join(session->run.device);
  catch_interrupts();
  if (request.serves && ranks.leads()) start_server(request, session->config);
  describe_run(*session);
  int stop_signal = 0;
  try {
    stop_signal = train(*session, ranks, destination);
  } catch (...) {
    ranks.rethrow_with_cause();
  }
  if (stop_signal == 0) {
    info("done in ", duration_text(seconds_since(started)), "; the results are in ", request.out);
    return 0;
  }
  std::vector<std::string> words(request.arguments.size());
  std::ranges::transform(request.arguments, words.begin(), shell_quoted);
  info("stopped, and saved a checkpoint. To go on:\n  ", joined(words, " "), request.resume ? "" : " --resume");
  return 128 + stop_signal;
}

}  // namespace

int start_training(const TrainRequest& request) {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));  // a closed log must not end the run
  const Placement placement = Placement::from_environment();
  if (placement.rank_count == 1) {
    require_usable_folder({request.out}, request.resume);
    if (request.ranks <= 1) return train_this_rank(request, placement);
    load_config(request.source);  // so that a mistake is reported once, not by every rank
    return launch_ranks({request.arguments.begin() + 1, request.arguments.end()}, request.ranks);
  }
  if (request.ranks != 0 && request.ranks != placement.rank_count) {
    throw BadInput("--ranks is ", request.ranks, ", but the launcher has started ", placement.rank_count,
                   "; leave --ranks out");
  }
  return within(text("rank ", placement.rank), [&] { return train_this_rank(request, placement); });
}

void check_config(const ConfigSource& source) {
  const Session session(load_config(source), Placement());
  const Optimizer optimizer(session.settings, session.model, session.seams.optimizer);
  const Monitor monitor(session.config, session.data.catalog().labels);
  load_initial_weights(session);
  initial_edits(session);
  if (session.settings.data.val) require_separate_splits(session.data, fingerprints_of(session.data));
  describe_run(session);
  describe_first_sample(session.data);
  Json checked{{"config", session.config.resolved}, {"seams", Json::object()}, {"optimizations", Json::object()}};
  for (const auto& [seam, holders] : session.seams.holders()) checked["seams"][seam] = holders;
  for (const OptimizationReport& report : session.seams.reports())
    checked["optimizations"][report.name] = report.status_at_start();
  print(dump(checked, 2) + '\n');
}

}  // namespace sluice
