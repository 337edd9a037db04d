#include "cli/command_line.hpp"

#include <CLI/CLI.hpp>
#include <csignal>

#include "cli/commands.hpp"
#include "config/schema.hpp"
#include "conformance/validate.hpp"
#include "files/csv_writer.hpp"
#include "libtorch/backend.hpp"
#include "report/report.hpp"
#include "server/serve.hpp"
#include "tables/table_file.hpp"
#include "tasks/task.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

void add_run(CLI::App& to, fs::path& run) {
  to.add_option("run", run, "The run's folder")->type_name("DIR")->required();
}

void add_plugin_path(CLI::App& to, std::vector<fs::path>& folders) {
  to.add_option("--plugin-path", folders, "Also look for plugins in this folder")
      ->type_name("DIR")
      ->allow_extra_args(false);
}

/// For a command that opens a run's model or data again.
void add_reopening(CLI::App& to, std::vector<fs::path>& plugin_folders) {
  add_plugin_path(to, plugin_folders);
  to.add_flag_callback("--trust", trust_stored_configs,
                       "Load the plugins, run the code and read the files that the run's config names");
}

void add_overrides(CLI::App& to, ConfigSource& source) {
  const auto add = [&](const char* name, Override::Kind kind, const char* form, const char* help) {
    const auto note = [&source, kind](const std::string& value) { source.overrides.push_back({kind, value}); };
    to.add_option_function<std::string>(name, note, help)->type_name(form)->trigger_on_parse();
  };
  add("--set", Override::Kind::set, "KEY.PATH=VALUE", "Change a setting");
  add("--enable", Override::Kind::enable, "NAME[,NAME]|all", "Switch optimizations on");
  add("--disable", Override::Kind::disable, "NAME[,NAME]|all", "Switch optimizations off");
  add_plugin_path(to, source.plugin_folders);
}

void add_config(CLI::App& to, ConfigSource& source) {
  to.add_option("config", source.file, "The run's JSON config")->type_name("FILE")->required();
  add_overrides(to, source);
}

CLI::Option* add_port(CLI::App& to, int& port) {
  return to.add_option("--port", port, "To listen on, for this machine only; any free one by default")
      ->check(CLI::Range(0, 65535));
}

/// For the options of one plugin.
CLI::Option* add_settings(CLI::App& to, std::vector<std::string>& settings, const char* help) {
  return to.add_option("--set", settings, help)->type_name("KEY=VALUE")->allow_extra_args(false);
}

/// The help shows what `value` is now as the default.
void add_choice(CLI::App& to, const char* name, std::string& value, const std::vector<std::string>& choices,
                const char* help) {
  to.add_option(name, value, help)->capture_default_str()->check(CLI::IsMember(choices));
}

/// Builds the commands. Each keeps its arguments here and runs from its callback.
class CommandLine {
 public:
  explicit CommandLine(std::vector<std::string> arguments) {
    train_.arguments = std::move(arguments);
    app_.set_version_flag("--version", text("sluice ", SLUICE_VERSION, " (plugin ABI ", SLUICE_ABI_MAJOR, '.',
                                            SLUICE_ABI_MINOR, "; ", backend::fingerprint(), ')'));
    app_.add_flag_callback("--verbatim", CsvWriter::leave_formulas,
                           "Print CSV for a program: put no apostrophe before a formula");
    app_.require_subcommand(0, 1);
    app_.footer(
        "Examples:\n  sluice audit photos/ --out runs/photos\n"
        "  sluice train run.json --out runs/first --enable all\n"
        "  sluice report runs/first\n  sluice train --help");
    app_.get_formatter()->enable_footer_formatting(false);
    add_audit();
    add_training_commands();
    add_finding_commands();
    add_live_commands();
    add_curate();
    add_export();
    add_plugin_commands();
    add_doctor();
    add_record();
  }

  int run(int argc, char** argv) {
    if (argc > 1 && argv[1][0] != '-' && app_.get_subcommand_no_throw(argv[1]) == nullptr) {
      std::vector<std::string> names;
      for (const CLI::App* known : app_.get_subcommands({})) {
        if (!known->get_group().empty()) names.push_back(known->get_name());
      }
      throw BadInput("unknown command \"", argv[1], "\"; ", suggestion(argv[1], names));
    }
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : 2;
    }
    if (!app_.get_subcommands().empty()) return status_;
    static_cast<void>(std::fputs(app_.help().c_str(), stderr));
    return 2;
  }

 private:
  CLI::App& command(const char* name, const char* help, const char* examples, std::function<void()> work) {
    return *app_.add_subcommand(name, help)->footer(text("Examples:\n  ", examples))->callback(std::move(work));
  }

  void add_live_commands() {
    CLI::App& serving =
        command("serve", "Watch, compare, curate and steer runs in a browser; prints the address",
                "sluice serve runs/first\n  sluice serve runs/first runs/second --port 8765 --read-only",
                [this] { serve(serve_); });
    serving.add_option("run", serve_.runs, "The runs' folders, live or not")->type_name("DIR")->required();
    add_port(serving, serve_.port);
    serving.add_flag("--read-only", serve_.is_read_only, "Refuse edits and commands");
    serving.add_flag("--wait", serve_.waits, "Wait for a run that has not begun");
    add_reopening(serving, serve_.plugin_folders);

    CLI::App& controlling = command(
        "control", "Tell a live run to pause, resume, checkpoint, stop or change its learning rate",
        "sluice control runs/first pause\n  sluice control runs/first lr=0.0003", [this] { control(run_, name_); });
    add_run(controlling, run_);
    controlling.add_option("command", name_, "pause, resume, checkpoint, stop or lr=VALUE")->required();
  }

  void add_audit() {
    CLI::App& auditing = command("audit", "Find wrong labels, duplicates and leaks in your data, with no config",
                                 "sluice audit photos/ --out runs/photos\n"
                                 "  sluice audit tickets.csv --label team --out runs/tickets",
                                 [this] { status_ = audit(audit_); });
    UnknownData& data = audit_.data;
    auditing
        .add_option("data", data.path,
                    "Class folders of photos, annotated photos, or a table of photos' names, texts or values")
        ->type_name("PATH")
        ->required();
    auditing.add_option("--out", audit_.out, "The folder for the run")->type_name("DIR")->required();
    auditing.add_option("--val", data.val, "Validation data of the same kind")->type_name("PATH");
    auditing.add_option("--model", data.model, "A pretrained model's name or folder, or a model plugin")
        ->type_name("NAME");
    auditing.add_option("--label", data.label, "The column of labels")->type_name("COLUMN");
    auditing.add_option("--text", data.text, "The column of texts, or two with a comma between them")
        ->type_name("COLUMN");
    auditing.add_option("--file", data.file, "The column of photos' file names")->type_name("COLUMN");
    auditing.add_option("--images", data.images, "The folder of those photos")->type_name("DIR");
    add_overrides(auditing, audit_.source);
  }

  void add_training_commands() {
    CLI::App& training = command("train", "Train, recording the signals that the config names",
                                 "sluice train run.json --out runs/first --enable all\n  sluice train run.json --out "
                                 "runs/first --resume --set epochs=20",
                                 [this] { status_ = start_training(train_); });
    add_config(training, train_.source);
    training.add_option("--out", train_.out, "The folder for the run")->type_name("DIR")->required();
    training.add_flag("--resume", train_.resume, "Go on from the folder's newest checkpoint, or start if it has none");
    training.add_flag("--accept-changed-data", train_.accept_changed_data,
                      "With --resume: go on although labels or inputs have changed");
    training.add_flag("--accept-changed-model", train_.accept_changed_model,
                      "With --resume: go on although the model's file has changed");
    training.add_option("--ranks", train_.ranks, "Train data-parallel in this many processes on this machine")
        ->check(CLI::Range(1, 1024));
    training.add_flag("--serve", train_.serves, "Also run sluice serve, for as long as it trains");
    add_port(training, train_.port)->needs("--serve");

    add_config(command("check", "Check a config, then print the resolved run and who holds each seam",
                       "sluice check run.json --enable all", [this] { check_config(source_); }),
               source_);

    CLI::App& ablating =
        command("ablate", "Measure what each optimization buys on a run",
                "sluice ablate run.json\n  sluice ablate run.json --leave-one-out", [this] { ablate(ablate_); });
    add_config(ablating, ablate_.source);
    ablating.add_option("--steps", ablate_.steps, "Steps in each trial; by default about half a second's worth")
        ->check(CLI::Range(2, 1000000000));
    ablating.add_option("--rounds", ablate_.rounds, "Trials of each variant")
        ->capture_default_str()
        ->check(CLI::Range(1, 1000));
    ablating.add_flag("--leave-one-out", ablate_.leave_one_out,
                      "Compare all against all but one, instead of none against one");
    ablating.add_flag("--json", ablate_.json, "Print JSON");

    CLI::App& predicting = command("predict", "Run a trained model over a dataset, as CSV",
                                   "sluice predict runs/first\n  sluice predict runs/first new_photos/\n"
                                   "  sluice predict runs/first test-images.gz --set labels=test-labels.gz",
                                   [this] { predict(predict_); });
    add_run(predicting, predict_.run);
    auto* data = predicting
                     .add_option("data", predict_.data,
                                 "Data of the same kind as the training set, or any dataset's JSON object")
                     ->type_name("PATH|JSON");
    predicting.add_option("--split", predict_.split, "Use the run's own data instead; val by default, if it has one")
        ->check(CLI::IsMember({"train", "val"}))
        ->excludes(data);
    add_settings(predicting, predict_.settings, "Change one of the dataset's options")->needs(data);
    predicting.add_option("--weights", predict_.weights,
                          "best, last or a safetensors file; by default the best if the run kept them");
    predicting.add_flag("--accept-changed-model", predict_.accept_changed_model,
                        "Predict although the model's file has changed");
    std::vector<std::string> tables = all_table_names();
    tables.insert(tables.begin(), {"samples", "instances"});
    predicting.add_option("--table", predict_.table, "What to print; by default the task's own table, or else samples")
        ->check(CLI::IsMember(tables));
    add_choice(predicting, "--format", predict_.format, {"csv", "coco"},
               "For a detector; coco is the JSON of COCO results");
    predicting
        .add_option("--min-score", predict_.min_score, "Leave out what is found with less; the figures count it all")
        ->check(CLI::Range(0.0, 1.0));
    predicting.add_flag("--probabilities", predict_.probabilities, "Add a column for each class");
    predicting.add_flag("--skip-unreadable", predict_.skip_unreadable, "Name samples that cannot be read, and go on");
    predicting.add_option("--device", predict_.device, "Where to compute")->capture_default_str();
    add_reopening(predicting, predict_.plugin_folders);
  }

  void add_export() {
    CLI::App& exporting =
        command("export", "Print recorded rows or edited labels as CSV, or write the cleaned dataset or the model",
                "sluice export runs/first --table samples > samples.csv\n"
                "  sluice export runs/first --table labels --split val\n"
                "  sluice export runs/first --dataset cleaned/ --split all",
                [this] { export_run(export_); });
    add_run(exporting, export_.run);
    add_choice(exporting, "--table", export_.table, {"samples", "instances", "embeddings", "metrics", "labels"},
               "Which rows");
    exporting.add_option(
        "--split", export_.split,
        "Of which split; train by default, for labels with what is held out. --dataset also takes all");
    exporting.add_option("--dataset", export_.dataset, "Copy the dataset into this folder, with the edits applied")
        ->type_name("DIR")
        ->check([](const std::string& path) { return path.empty() ? "name a folder" : ""; })
        ->excludes("--table");
    exporting
        .add_option("--hdf5", export_.hdf5, "Write the recorded rows into this new file, laid out like signals.h5")
        ->type_name("FILE")
        ->excludes("--dataset");
    exporting.add_option("--model", export_.model, "Write the model into this folder, as its own library loads it")
        ->type_name("DIR")
        ->check([](const std::string& path) { return path.empty() ? "name a folder" : ""; })
        ->excludes("--table", "--split", "--dataset", "--hdf5");
    exporting.add_option("--weights", export_.weights, "best or last; by default the best, if the run keeps those")
        ->check(CLI::IsMember({"best", "last"}))
        ->needs("--model");
    add_reopening(exporting, export_.plugin_folders);
  }

  void add_curate() {
    CLI::App& curating = command("curate", "Record what to keep, discard, relabel or weight; a live run takes it up",
                                 "sluice curate runs/first --edits edits.csv\n"
                                 "  sluice curate runs/first --accept --top 100",
                                 [this] { curate(curate_); });
    add_run(curating, curate_.run);
    curating.add_option("--edits", curate_.edits, "CSV with the columns sample, action and value")->type_name("FILE");
    curating.add_flag("--accept", curate_.accept, "Repair what is flagged, as suggested")->excludes("--edits");
    curating.add_option("--top", curate_.top, "Only this many of the most suspect")
        ->check(CLI::PositiveNumber)
        ->needs("--accept");
    curating.add_option("--split", curate_.split, "Of which split")
        ->check(CLI::IsMember({"train", "val"}))
        ->needs("--accept");
    curating.add_flag("--dry-run", curate_.dry_run, "Print the edits, and record nothing");
  }

  void add_finding_commands() {
    CLI::App& suspecting =
        command("suspects", "Rank samples by how likely their labels are wrong, as CSV",
                "sluice suspects runs/first > suspects.csv\n  sluice suspects runs/first --split val --ranker aum",
                [this] { list_suspects(suspects_); });
    add_run(suspecting, suspects_.run);
    add_choice(suspecting, "--split", suspects_.split, {"train", "val"}, "Of which split");
    suspecting.add_option("--score", suspects_.score, "Rank by loss, or by any column that is printed or recorded")
        ->type_name("COLUMN");
    suspecting.add_option("--ranker", suspects_.ranker, "Rank by this plugin's score; sluice plugins lists them")
        ->type_name("NAME")
        ->excludes("--score");
    add_settings(suspecting, suspects_.settings, "Give one of that ranker's options")->needs("--ranker");
    suspecting.add_flag("--lowest", suspects_.lowest_first, "Put the lowest values first");
    add_reopening(suspecting, suspects_.plugin_folders);
    add_choice(suspecting, "--table", suspects_.table, {"samples", "instances"}, "Rank samples, or single instances");

    CLI::App& comparing =
        command("duplicates", "Name each sample's likeliest twin, and find leaks and outliers, as CSV",
                "sluice duplicates runs/first > duplicates.csv\n  sluice duplicates runs/first --table outliers",
                [this] { list_duplicates(run_, table_ == "outliers", source_.plugin_folders); });
    add_run(comparing, run_);
    add_choice(comparing, "--table", table_, {"samples", "outliers"},
               "Rank samples by their twins, or by how far they lie from all others");
    add_reopening(comparing, source_.plugin_folders);

    CLI::App& judging =
        command("quality", "Name the photos that are dark, bright, blurred, blank or small, as CSV",
                "sluice quality runs/first > quality.csv", [this] { list_quality(run_, source_.plugin_folders); });
    add_run(judging, run_);
    add_reopening(judging, source_.plugin_folders);

    CLI::App& reporting = command("report", "Write RUN/report.html: curves, the data map, and the suspects to review",
                                  "sluice report runs/first", [this] { write_report(run_, source_.plugin_folders); });
    add_run(reporting, run_);
    add_reopening(reporting, source_.plugin_folders);
  }

  void add_plugin_commands() {
    CLI::App& listing = command("plugins", "List what is installed, or one plugin's options",
                                "sluice plugins\n  sluice plugins image_folder",
                                [this] { list_plugins(source_.plugin_folders, name_, json_); });
    listing.add_option("name", name_, "A plugin");
    listing.add_flag("--json", json_, "Print JSON");
    add_plugin_path(listing, source_.plugin_folders);

    CLI::App& making = command("new", "Write a small working plugin project into ./NAME",
                               "sluice new signal entropy\n  sluice new model tiny --lang c",
                               [this] { new_plugin(kind_, name_, language_); });
    std::vector<std::string> kinds = kind_names();
    kinds.emplace_back("optimizer");
    making.add_option("kind", kind_, "What it is")->required()->check(CLI::IsMember(kinds));
    making.add_option("name", name_, "What configs will call it")->required();
    add_choice(making, "--lang", language_, {"c", "cpp", "torch", "python"},
               "torch links LibTorch; python, for a signal or a logger, needs no build");

    CLI::App& validating =
        command("validate", "Check a plugin against the ABI's rules",
                "sluice validate build/entropy.so\n  sluice validate build/reader.so --set path=data.bin",
                [this] { status_ = validate(validate_); });
    validating.add_option("library", validate_.library, "The plugin's .so or .py file")->type_name("FILE")->required();
    add_settings(validating, validate_.settings, "Give one of the plugin's options");
    validating.add_option("--config", validate_.config, "Try it in this run instead of a made-up one")
        ->type_name("FILE");
    validating.add_option("--timeout", validate_.timeout, "Seconds after which it counts as hung")
        ->capture_default_str()
        ->check(CLI::PositiveNumber);
    validating.add_option("--child", validate_.child_folder)->group("");

    const auto print_schema = [this] { print(dump(config_schema(Registry(source_.plugin_folders)), 1) + '\n'); };
    CLI::App& describing = command("schema", "Print the JSON Schema of configs, for editors",
                                   "sluice schema > sluice.schema.json", print_schema);
    add_plugin_path(describing, source_.plugin_folders);
    CLI::App& completing =
        command("completion", "Print a shell's completion script", "source <(sluice completion bash)",
                [this] { print(completion_script(name_, app_)); });
    completing.add_option("shell", name_, "Which shell")->required()->check(CLI::IsMember({"bash", "zsh", "fish"}));
  }

  void add_doctor() {
    CLI::App& checking =
        command("doctor", "Print versions and devices, and check training on each device",
                "sluice doctor\n  sluice doctor --device cuda:1", [this] { status_ = doctor(doctor_); });
    checking.add_option("--device", doctor_.device, "Check only this one");
    checking.add_flag("--json", doctor_.json, "Print JSON");
    add_plugin_path(checking, doctor_.plugin_folders);
  }

  void add_record() {
    CLI::App& recording =
        command("record", "What Python's sluice.Recorder starts", "", [this] { record(source_, run_); });
    recording.group("");
    recording.add_option("config", source_.file)->required();
    recording.add_option("--out", run_)->required();
  }

  CLI::App app_{"Trains models while recording what happens to every sample.", "sluice"};
  int status_ = 0;
  ConfigSource source_;
  AuditRequest audit_;
  TrainRequest train_;
  AblateRequest ablate_;
  DoctorRequest doctor_;
  PredictRequest predict_;
  SuspectsRequest suspects_;
  CurateRequest curate_;
  ExportRequest export_;
  ServeRequest serve_;
  ValidateRequest validate_;
  fs::path run_;
  std::string table_ = "samples";
  std::string kind_;
  std::string name_;
  std::string language_ = "cpp";
  bool json_ = false;
};

}  // namespace

int run_command_line(int argc, char** argv) {
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));  // a file size limit is then an error like a full disk
  int status = 0;
  const sluice_status outcome = guard([&] {
    try {
      status = CommandLine({argv, argv + argc}).run(argc, argv);
    } catch (const fs::filesystem_error& error) {
      throw Error(error.path1(), ": cannot be used (", error.code().message(), "); check the path and its permissions");
    } catch (const DamagedFile& error) {
      throw Error(error.what(), "; restore it from a copy, or see what `sluice train --resume` can save");
    }
  });
  if (outcome == SLUICE_OK) return status;
  print_line(text("sluice: ", host->error()));
  return outcome == SLUICE_BAD_INPUT ? 2 : 1;
}

}  // namespace sluice
