// sluice train and sluice check.
#include <csignal>

#include "cli/commands.hpp"
#include "ranks/process.hpp"
#include "terminal/messages.hpp"
#include "training/interrupt.hpp"
#include "training/trainer.hpp"

namespace sluice {
namespace {

void describe_run(const Session& session) {
  int64_t parameters = 0;
  for (const Tensor& tensor : session.model.tensors_with({SLUICE_TRAINABLE})) parameters += tensor.numel();
  const Catalog& data = session.data.catalog();
  info(session.model.instance().plugin().name, " with ", parameters, " parameters on ",
       backend::device_name(session.run.device), ", ",
       session.run.rank_count > 1 ? text(session.run.rank_count, " ranks of ") : "", session.run.compute_threads,
       session.run.compute_threads > 1 ? " threads; " : " thread; ", data.train().size(), " training samples of ",
       data.input.shape, session.data.has("val") ? text(" and ", data.splits.at("val").size(), " for validation") : "",
       data.classes.empty() ? "" : text(", in ", data.classes.size(), " classes"));
  if (session.config["data"]["shuffle"] == true && session.data.split("train").source->is_stream()) {
    info("the training set is a stream, so it is read in its own order");
  }
  std::vector<std::string> active;
  const Json status = session.seams.status();
  for (const auto& item : status.items()) {
    item.value() == "active" ? active.push_back(item.key()) : info(item.key(), ": ", item.value().get<std::string>());
  }
  if (!active.empty()) info("active: ", joined(active));
}

int train_this_rank(const TrainRequest& request, const Placement& placement) {
  if (placement.rank > 0) silence_notes();
  const Clock::time_point started = Clock::now();
  Session session(load_config(request.source), placement);
  Ranks ranks(placement, session.run.device);
  catch_interrupts();
  int stop_signal = 0;
  try {
    Trainer trainer(session, ranks, {request.out}, request.resume);
    describe_run(session);
    stop_signal = trainer.run();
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

int train(const TrainRequest& request) {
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
  const Optimizer optimizer(session.config, session.model, session.seams.optimizer);
  load_initial_weights(session);
  initial_edits(session);
  describe_run(session);
  print(dump({{"config", session.config.values},
              {"seams", session.seams.holders()},
              {"optimizations", session.seams.status()}},
             2) +
        '\n');
}

}  // namespace sluice
