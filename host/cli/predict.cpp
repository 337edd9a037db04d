#include <sluice/functions.hpp>

#include "cli/commands.hpp"
#include "store/csv_rows.hpp"
#include "training/validation.hpp"
#include "training/weights.hpp"

namespace sluice {
namespace {

/// The training set's plugin and options, pointed at `path`: its first path option gets it, and any other is cleared.
Json dataset_like_training(const Config& config, const std::string& path) {
  Json dataset = config["data"]["train"];
  bool placed = false;
  for (const Option& option : config.plugin(dataset).declared_options) {
    if (option.type != SLUICE_VALUE_PATH) continue;
    std::exchange(placed, true) ? void(dataset.erase(option.name)) : void(dataset[option.name] = fs::absolute(path));
  }
  if (!placed) throw BadInput("the training set's plugin takes no path; give the dataset as a JSON object instead");
  return dataset;
}

/// The run's config, with the data to predict on in the place of its validation set.
Config prediction_config(const PredictRequest& request, const RunFolder& folder) {
  std::vector<Override> changes;
  const auto set = [&](const std::string& assignment) { changes.push_back({Override::Kind::set, assignment}); };
  for (const char* assignment : {"loggers=[]", "threads=null"}) set(assignment);
  set("device=" + request.device);
  const Config trained = load_stored_config(folder.config(), changes, request.plugin_folders);
  if (!request.data.empty())
    set("data.val=" +
        (request.data.starts_with('{') ? request.data : dump(dataset_like_training(trained, request.data))));
  for (const std::string& setting : request.settings) set("data.val." + setting);
  return load_stored_config(folder.config(), changes, request.plugin_folders);
}

/// Adds the model's answers to the batch's rows, under names that no signal has.
void record_answers(Recorder& recorder, const Outputs& outputs) {
  if (const Tensor logits = outputs["logits"]) {
    const std::vector<Tensor> best = call_all<"aten::max.dim">(softmax(to(logits, SLUICE_FLOAT32), 1), 1);
    recorder.record(SLUICE_PER_SAMPLE, "=prediction", best[1]);
    if (logits.rank() == 2) recorder.record(SLUICE_PER_SAMPLE, "=probability", best[0]);
  } else if (const Tensor values = outputs["prediction"]) {
    recorder.record(SLUICE_PER_SAMPLE, "=prediction", values.numel() == values.size(0) ? flatten(values) : values);
  } else {
    throw BadInput(
        R"(the model has no output named "logits" or "prediction", so there is nothing to predict; add one)");
  }
}

class Printer {
 public:
  Printer(const Catalog& catalog, const SplitCatalog& split) : catalog_(catalog), split_(split) {}

  void print(const Table& rows) {
    if (names_.empty()) print_header(rows);
    for (int64_t row = 0; row < rows.rows; ++row) {
      for (const std::string& name : names_) {
        const Column& column = rows.at(name);
        const bool is_class = !catalog_.classes.empty() && column.row_shape.empty() && class_columns.contains(name);
        if (!is_class) write_cell(csv_, column, row, split_);
        if (is_class)
          with_type(column.dtype,
                    [&]<class T>(T) { csv_.cell(catalog_.class_name(static_cast<int64_t>(column.values<T>()[row]))); });
      }
      csv_.end_row();
    }
    csv_.flush();
  }

 private:
  void print_header(const Table& rows) {
    for (const Column& column : rows.columns) {
      if (column.name != "epoch" && column.name != "step" && rows.find("=" + column.name) == nullptr)
        names_.push_back(column.name);
    }
    std::stable_partition(names_.begin() + 1, names_.end(),
                          [](const std::string& name) { return name.starts_with('='); });
    for (const std::string& name : names_)
      csv_.cell(name.starts_with('=') ? name.substr(1) : heading_of(rows.at(name)));
    csv_.end_row();
  }

  const std::set<std::string> class_columns{"=prediction", "label", "rival", "second_rival"};
  const Catalog& catalog_;
  const SplitCatalog& split_;
  CsvWriter csv_{stdout};
  std::vector<std::string> names_;
};

}  // namespace

void predict(const PredictRequest& request) {
  const RunFolder folder = RunFolder::existing(request.run);
  const fs::path weights = request.weights.empty()     ? folder.weights()
                           : request.weights == "best" ? folder.best_weights()
                                                       : fs::path(request.weights);
  if (!fs::exists(weights))
    throw BadInput(weights, ": does not exist; ",
                   request.weights == "best" ? "train with keep_best" : "finish the run, or name --weights");
  const Config config = prediction_config(request, folder);
  const Catalog trained = Catalog::read(folder);
  const std::string own_split = !request.split.empty()           ? request.split
                                : trained.splits.contains("val") ? "val"
                                                                 : "train";
  if (!trained.splits.contains(own_split))
    throw BadInput(request.run, ": has no validation set; use --split train, or name some data");
  const bool from_training_set =
      request.data.empty() && (own_split == "train" || !config["data"]["val"].contains("plugin"));
  Session session(config, trained, config["data"][from_training_set ? "train" : "val"]);
  load_weights(session.model, weights);

  Split split = session.data.split("predict");
  if (request.data.empty()) {
    if (!split.catalog->has_the_data_of(trained.splits.at(own_split)))
      throw BadInput("the data has changed since the run; name it to predict on it as it is now");
    split.catalog = &session.data.catalog().splits.at(own_split);
  }
  Recorder recorder(session.seams.enqueue);
  session.hooks.record_into(recorder, nullptr);
  Printer printer(trained, *split.catalog);
  const auto print_rows = [&] {
    const Tables rows = recorder.take();
    if (rows.contains(request.table + "/predict")) printer.print(rows.at(request.table + "/predict"));
  };
  Ranks alone(Placement(), session.run.device);
  const Metrics metrics = evaluate(session, alone, split, 0, 0, [&](const Batch& /*batch*/, const Outputs& outputs) {
    record_answers(recorder, outputs);
    if (recorder.is_full(4096)) print_rows();
  });
  print_rows();
  for (const auto& [name, samples] : session.data.skipped()) {
    for (const auto& [sample, reason] : samples) warn("skipped ", sample, ": ", reason);
  }
  for (const auto& [name, value] : metrics) info(name, ' ', value);
}

}  // namespace sluice
