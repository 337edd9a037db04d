#include <sluice/functions.hpp>

#include "cli/commands.hpp"
#include "cli/row_printer.hpp"
#include "run/label_version.hpp"
#include "run/reader.hpp"
#include "run/summary.hpp"
#include "terminal/messages.hpp"
#include "training/attempt.hpp"
#include "training/clearance.hpp"
#include "training/evaluation.hpp"
#include "training/weights.hpp"

namespace sluice {
namespace {

fs::path weights_for(const PredictRequest& request, const RunReader& run, const MonitorSettings& monitor,
                     const char* doing) {
  if (!request.weights.empty() && request.weights != "best" && request.weights != "last") {
    if (!fs::exists(request.weights))
      throw BadInput(request.weights, ": does not exist; name a safetensors file, best or last");
    return request.weights;
  }
  // A run that has gone on without keep_best may still have the file.
  const bool chooses_best = request.weights.empty() && monitor.keeps_best && fs::exists(run.folder().best_weights());
  if (chooses_best) info(doing, " the best weights by ", monitor.figure, "; --weights last takes the final ones");
  const bool is_best = chooses_best || request.weights == "best";
  fs::path weights = is_best ? run.folder().best_weights() : run.folder().weights();
  if (!fs::exists(weights)) {
    throw BadInput(weights, ": does not exist; ", is_best ? "train with keep_best, and " : "",
                   "finish the run with --resume, or name --weights");
  }
  Json summary = Json::object();
  guard([&] { summary = run.summary(); });  // predicting needs no summary
  require_weights_as_written(weights, summary);
  return weights;
}

/// The run's config, with any data to predict on in the place of its validation set.
Config prediction_config(const PredictRequest& request, const RunFolder& folder) {
  std::vector<Override> changes;
  const auto set = [&](const std::string& assignment) { changes.push_back({Override::Kind::set, assignment}); };
  for (const char* assignment : {"data.sampler=null", "loss=null", "loggers=[]", "threads=null"}) set(assignment);
  set("device=" + request.device);
  if (request.skip_unreadable) set("data.unreadable=skip");
  if (request.data.starts_with('{')) {
    set("data.val=" + request.data);
  } else if (!request.data.empty()) {
    set("data.val=" +
        dataset_like_training(load_stored_config(folder.config(), changes, request.plugin_folders), request.data));
  }
  for (const std::string& setting : request.settings) set("data.val." + setting);
  Config config = load_stored_config(folder.config(), changes, request.plugin_folders);
  if (!request.data.empty() && !config.settings.data.val)
    throw BadInput(request.data, ": names no dataset; give it a \"plugin\"");
  if (!request.data.empty()) {
    config.settings.data.val->place = "the data to predict on";
    // The run chooses the plugin, which must not take a file for code that the user has named as data.
    if (request.data.starts_with('{') || request.data.ends_with(".py")) config.is_distrusted = false;
    config.run_folder.clear();
  }
  return config;
}

std::optional<std::string> own_split(const PredictRequest& request, const Catalog& catalog) {
  if (!request.data.empty()) return std::nullopt;
  if (request.split.empty()) return catalog.splits.contains("val") ? "val" : "train";
  if (!catalog.splits.contains(request.split))
    throw BadInput(request.run, ": has no validation set; use --split train, or name some data");
  return request.split;
}

void require_unchanged(const RunReader& run, const Config& config, const std::string& split, const Source& source) {
  const Clearance clearance(run, config, run.catalog().dataset_of(split), source);
  const std::string& what = clearance.what_has_changed();
  if (clearance.changes().any_differs())
    throw BadInput("the data has changed since the run (", what, "); name it to predict on it as it is now");
  clearance.require_to_use_all();
  if (!what.empty()) warn("the data has changed since the run (", what, ')');
}

void require_instance_rows(const Session& session) {
  if (!session.data.catalog().labels.task().has_instances())
    throw BadInput("this run's data has no instances; leave --table out");
  if (!session.data.split("predict").has_targets()) {
    throw BadInput(
        "--table instances scores the instances that the data lists, and this data has no labels; leave --table out "
        "for what the model finds in each image");
  }
}

std::string table_to_print(const PredictRequest& request, const Labelling& labelling) {
  const std::string own = labelling.task().table_name();
  const std::string table = !request.table.empty() ? request.table : !own.empty() ? own : "samples";
  if (table == own) return table;
  if (table != "samples" && table != "instances")
    throw BadInput("this run's data has no ", table, "; leave --table out");
  if (request.format != "csv" || request.min_score > 0)
    throw BadInput("--format and --min-score are for what a detector finds; leave them out");
  return table;
}

}  // namespace

void export_model(const ExportRequest& request) {
  const RunReader run(request.run);
  if (run.catalog().is_recorded) throw BadInput(request.run, ": was recorded from another loop, and has no model");
  const fs::path target = new_folder(request.model);
  const PredictRequest like{
      .run = request.run, .weights = request.weights, .device = "cpu", .plugin_folders = request.plugin_folders};
  Config config = prediction_config(like, run.folder());
  const fs::path weights = weights_for(like, run, config.settings.monitor, "exporting");
  const Session session(std::move(config), {run.catalog(), own_split(like, run.catalog())});
  session.model.write_folder(weights, target);
  info("wrote ", target);
}

void predict(const PredictRequest& request) {
  constexpr int64_t rows_at_a_time = 4096;
  const RunReader run(request.run);
  if (run.catalog().is_recorded)
    throw BadInput(request.run,
                   ": was recorded from another loop, and has no model; sluice export has its predictions");
  const std::string table = table_to_print(request, run.catalog().labels);
  Config config = prediction_config(request, run.folder());
  const fs::path weights = weights_for(request, run, config.settings.monitor, "predicting with");
  if (!request.accept_changed_model) require_same_model(config.settings.model, run.attempts().back());
  const std::optional<std::string> own = own_split(request, run.catalog());
  Session session(std::move(config), {run.catalog(), own});
  const Split& split = session.data.split("predict");
  const Labelling& labelling = session.data.catalog().labels;
  if (own) require_unchanged(run, session.config, *own, *split.source);
  if (table == "instances") require_instance_rows(session);
  load_weights_to_predict(session, weights);

  // The run's own samples have the labels that the user has given them, and each gets a row. The figures of the
  // validation set are those that a validation would give now.
  Curation curation = own ? run.curation(*own) : Curation();
  if (own != "val") {
    curation.discarded.clear();
    curation.weights.clear();
  }

  RowBuffer rows(session.seams.enqueue);
  session.listeners.send_rows_to(rows);
  RowPrinter printer(session.data, split);
  std::unique_ptr<PredictionPrinter> of_task;
  if (table == labelling.task().table_name()) {
    of_task = labelling.task().make_printer(
        {labelling, split.source->info(), std::bind_front(&SplitCatalog::id, split.catalog),
         std::bind_front(&Source::position_of, split.source), request.format, request.min_score});
  }
  const auto print_rows = [&] {
    const Tables tables = rows.take();
    if (tables.contains(table + "/predict")) printer.print(tables.at(table + "/predict"));
  };
  Ranks alone(Placement(), session.run.device);
  const Evaluation result =
      evaluate(session, alone, split, curation, 0, 0, [&](const Batch& batch, const Outputs& outputs) {
        printer.check_outputs(batch, labelling.task().answers_in(outputs));
        printer.add_answers(rows, batch, labelling.task().predict(outputs, labelling, request.probabilities));
        if (of_task) of_task->add(batch, outputs);
        if (rows.is_full(rows_at_a_time)) print_rows();
      });
  print_rows();

  Skipped skipped = session.data.omissions().found();
  for (const auto& [sample, reason] : skipped[split.name]) {
    if (reason != has_no_label) warn("skipped ", sample, ": ", reason);
  }
  if (!(of_task ? of_task->finish() : printer.has_printed())) {
    throw BadInput(
        table == "instances"
            ? text("no instance was scored: the data lists none, or the run's signals lack \"",
                   labelling.task().parts().signal, '"')
            : "no sample could be read; check the data's path, and give any other with --set, as in images=FOLDER");
  }
  printer.warn_of_unanswered();
  if (!result.not_finite.empty())
    warn("the loss is not finite for the samples ", listed(result.not_finite, 32), "; check their values");
  for (const auto& [name, value] : result.measured.figures) info(name, ' ', value);
  if (const LabelVersion labels = label_version(curation, *split.catalog); labels.is_edited())
    info("these figures were measured on ", describe(labels));
}

}  // namespace sluice
