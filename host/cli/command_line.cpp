#include "cli/command_line.hpp"

#include <CLI/CLI.hpp>
#include <csignal>

#include "cli/commands.hpp"
#include "cli/completion.hpp"
#include "config/schema.hpp"
#include "conformance/validate.hpp"
#include "libtorch/backend.hpp"
#include "report/report.hpp"
#include "tables/table_file.hpp"
#include "tasks/task.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

/// Builds the commands. Each keeps its arguments here and runs from its callback.
class CommandLine {
 public:
  explicit CommandLine(std::vector<std::string> arguments) {
    train_.arguments = std::move(arguments);
    app_.set_version_flag("--version", text("sluice ", SLUICE_VERSION, " (plugin ABI ", SLUICE_ABI_MAJOR, '.',
                                            SLUICE_ABI_MINOR, "; ", backend::fingerprint(), ')'));
    app_.require_subcommand(0, 1);
    app_.footer(
        "Examples:\n  sluice train run.json --out runs/first --enable all\n  sluice report runs/first\n  sluice train "
        "--help");
    app_.get_formatter()->enable_footer_formatting(false);
    add_training_commands();
    add_result_commands();
    add_plugin_commands();
  }

  int run(int argc, char** argv) {
    if (argc > 1 && argv[1][0] != '-' && app_.get_subcommand_no_throw(argv[1]) == nullptr) {
      std::vector<std::string> names;
      for (const CommandWords& known : words()) names.push_back(known.name);
      throw BadInput("unknown command \"", argv[1], "\"; ", suggestion(argv[1], names));
    }
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : 2;
    }
    if (!app_.get_subcommands().empty()) return status_;
    print_line(app_.help());
    return 2;
  }

 private:
  CLI::App& command(const char* name, const char* help, const char* examples, std::function<void()> work) {
    return *app_.add_subcommand(name, help)->footer(text("Examples:\n  ", examples))->callback(std::move(work));
  }

  void add_plugin_path(CLI::App& to) {
    to.add_option("--plugin-path", source_.plugin_folders, "Also look for plugins in this folder")
        ->type_name("DIR")
        ->allow_extra_args(false);
  }

  void add_config(CLI::App& to) {
    const auto add = [&](const char* name, Override::Kind kind, const char* form, const char* help) {
      to.add_option_function<std::string>(
            name, [this, kind](const std::string& value) { source_.overrides.push_back({kind, value}); }, help)
          ->type_name(form)
          ->trigger_on_parse();
    };
    to.add_option("config", source_.file, "The run's JSON config")->type_name("FILE")->required();
    add("--set", Override::Kind::set, "KEY.PATH=VALUE", "Change a setting");
    add("--enable", Override::Kind::enable, "NAME[,NAME]|all", "Switch optimizations on");
    add("--disable", Override::Kind::disable, "NAME[,NAME]|all", "Switch optimizations off");
    add_plugin_path(to);
  }

  void add_run(CLI::App& to) { to.add_option("run", run_, "The run's folder")->type_name("DIR")->required(); }

  void add_training_commands() {
    CLI::App& training = command("train", "Train, recording the signals that the config names",
                                 "sluice train run.json --out runs/first --enable all\n  sluice train run.json --out "
                                 "runs/first --resume --set epochs=20",
                                 [this] {
                                   train_.source = source_;
                                   status_ = start_training(train_);
                                 });
    add_config(training);
    training.add_option("--out", train_.out, "The folder for the run")->type_name("DIR")->required();
    training.add_flag("--resume", train_.resume, "Go on from the folder's newest checkpoint, or start if it has none");
    training.add_flag("--accept-changed-data", train_.accept_changed_data,
                      "With --resume: go on although labels or inputs have changed");
    training.add_option("--ranks", train_.ranks, "Train data-parallel in this many processes on this machine")
        ->check(CLI::Range(1, 1024));

    add_config(command("check", "Check a config, then print the resolved run and who holds each seam",
                       "sluice check run.json --enable all", [this] { check_config(source_); }));

    CLI::App& ablating = command("ablate", "Measure what each optimization buys on a run",
                                 "sluice ablate run.json\n  sluice ablate run.json --leave-one-out", [this] {
                                   ablate_.source = source_;
                                   ablate(ablate_);
                                 });
    add_config(ablating);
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
                                   [this] {
                                     predict_.run = run_;
                                     predict_.plugin_folders = source_.plugin_folders;
                                     predict(predict_);
                                   });
    add_run(predicting);
    auto* data = predicting
                     .add_option("data,--data", predict_.data,
                                 "Data of the same kind as the training set, or any dataset's JSON object")
                     ->type_name("PATH|JSON");
    predicting.add_option("--split", predict_.split, "Use the run's own data instead; val by default, if it has one")
        ->check(CLI::IsMember({"train", "val"}))
        ->excludes(data);
    predicting.add_option("--set", predict_.settings, "Change one of the dataset's options")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false)
        ->needs(data);
    predicting.add_option("--weights", predict_.weights,
                          "\"best\", or a safetensors file; the final weights by default");
    predicting.add_option("--table", predict_.table, "What to print")
        ->capture_default_str()
        ->check(CLI::IsMember({"samples", "instances"}));
    predicting.add_flag("--probabilities", predict_.probabilities, "Add a column for each class");
    predicting.add_flag("--skip-unreadable", predict_.skip_unreadable, "Name samples that cannot be read, and go on");
    predicting.add_option("--device", predict_.device, "Where to compute")->capture_default_str();
    add_plugin_path(predicting);
  }

  void add_result_commands() {
    CLI::App& exporting = command("export", "Print recorded rows as CSV; the run may be live",
                                  "sluice export runs/first --table samples > samples.csv\n  sluice export runs/first "
                                  "--table metrics --split val",
                                  [this] { export_table(run_, table_, split_); });
    add_run(exporting);
    exporting.add_option("--table", table_, "Which rows")
        ->capture_default_str()
        ->check(CLI::IsMember({"samples", "instances", "embeddings", "metrics"}));
    exporting.add_option("--split", split_, "Of which split")->capture_default_str();

    CLI::App& suspecting = command(
        "suspects", "Rank samples by how likely their labels are wrong, as CSV",
        "sluice suspects runs/first > suspects.csv\n  sluice suspects runs/first --score aum",
        [this] { list_suspects(run_, {.of_instances = table_ == "instances", .score = score_, .split = split_}); });
    add_run(suspecting);
    suspecting.add_option("--split", split_, "Of which split")
        ->capture_default_str()
        ->check(CLI::IsMember({"train", "val"}));
    suspecting.add_option("--score,--method", score_, "Rank by a standard score instead")
        ->check(CLI::IsMember(all_score_names()));
    suspecting.add_option("--table", table_, "Rank samples, or single instances")
        ->capture_default_str()
        ->check(CLI::IsMember({"samples", "instances"}));

    CLI::App& comparing =
        command("duplicates", "Name each sample's likeliest twin, and find leaks and outliers, as CSV",
                "sluice duplicates runs/first > duplicates.csv\n  sluice duplicates runs/first --table outliers",
                [this] { list_duplicates(run_, table_ == "outliers", source_.plugin_folders); });
    add_run(comparing);
    comparing.add_option("--table", table_, "Rank samples by their twins, or by how far they lie from all others")
        ->capture_default_str()
        ->check(CLI::IsMember({"samples", "outliers"}));
    add_plugin_path(comparing);

    CLI::App& curating = command("curate", "Record discards, relabels and weights; a live run takes them up",
                                 "sluice curate runs/first --edits edits.csv", [this] { curate(run_, edits_); });
    add_run(curating);
    curating.add_option("--edits", edits_, "CSV with the columns sample, action and value")
        ->type_name("FILE")
        ->required();

    CLI::App& reporting = command("report", "Write RUN/report.html: curves, the data map, and the suspects to review",
                                  "sluice report runs/first", [this] { write_report(run_, source_.plugin_folders); });
    add_run(reporting);
    add_plugin_path(reporting);
  }

  void add_plugin_commands() {
    CLI::App& listing = command("plugins", "List what is installed, or one plugin's options",
                                "sluice plugins\n  sluice plugins image_folder",
                                [this] { list_plugins(source_.plugin_folders, name_, json_); });
    listing.add_option("name", name_, "A plugin");
    listing.add_flag("--json", json_, "Print JSON");
    add_plugin_path(listing);

    CLI::App& making = command("new", "Write a small working plugin project into ./NAME",
                               "sluice new signal entropy\n  sluice new model tiny --lang c",
                               [this] { new_plugin(kind_, name_, language_); });
    std::vector<std::string> kinds = kind_names();
    kinds.emplace_back("optimizer");
    making.add_option("kind", kind_, "What it is")->required()->check(CLI::IsMember(kinds));
    making.add_option("name", name_, "What configs will call it")->required();
    making.add_option("--lang", language_, "torch links LibTorch")
        ->capture_default_str()
        ->check(CLI::IsMember({"c", "cpp", "torch"}));

    CLI::App& validating =
        command("validate", "Check a plugin against the ABI's rules",
                "sluice validate build/entropy.so\n  sluice validate build/reader.so --set path=data.bin",
                [this] { status_ = validate(validate_); });
    validating.add_option("library", validate_.library, "The plugin's .so file")->type_name("FILE")->required();
    validating.add_option("--set", validate_.settings, "Give one of the plugin's options")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
    validating.add_option("--config", validate_.config, "Try it in this run instead of a made-up one")
        ->type_name("FILE");
    validating.add_option("--timeout", validate_.timeout, "Seconds after which it counts as hung")
        ->capture_default_str()
        ->check(CLI::PositiveNumber);
    validating.add_option("--child", validate_.child_folder)->group("");

    add_plugin_path(command("schema", "Print the JSON Schema of configs, for editors",
                            "sluice schema > sluice.schema.json",
                            [this] { print(dump(config_schema(Registry(source_.plugin_folders)), 1) + '\n'); }));
    command("completion", "Print a shell's completion script", "source <(sluice completion bash)",
            [this] { print(completion_script(name_, words())); })
        .add_option("shell", name_, "Which shell")
        ->required()
        ->check(CLI::IsMember({"bash", "zsh", "fish"}));
  }

  std::vector<CommandWords> words() const {
    std::vector<CommandWords> all;
    for (const CLI::App* sub : app_.get_subcommands({})) {
      all.push_back({sub->get_name(), {}});
      for (const CLI::Option* option : sub->get_options()) {
        if (!option->get_lnames().empty() && !option->get_group().empty())
          all.back().options.push_back(option->get_lnames().front());
      }
    }
    return all;
  }

  CLI::App app_{"Trains models while recording what happens to every sample.", "sluice"};
  int status_ = 0;
  ConfigSource source_;
  TrainRequest train_;
  AblateRequest ablate_;
  PredictRequest predict_;
  ValidateRequest validate_;
  fs::path run_;
  fs::path edits_;
  std::string table_ = "samples";
  std::string split_ = "train";
  std::string score_;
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
