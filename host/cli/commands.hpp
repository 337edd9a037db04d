// The commands, each in a file of its own. They report bad input and failures by throwing.
#pragma once

#include "config/proposal.hpp"

namespace CLI {
class App;
}

namespace sluice {

struct TrainRequest {
  ConfigSource source;
  fs::path out;
  bool resume = false;
  bool accept_changed_data = false;
  bool accept_changed_model = false;
  int ranks = 0;  ///< 0 leaves it to the environment
  bool serves = false;
  int port = 0;
  std::vector<std::string> arguments;  ///< the command line, to start ranks with and to print
};
int start_training(const TrainRequest& request);

void control(const fs::path& run, const std::string& typed);

struct AuditRequest {
  UnknownData data;
  ConfigSource source;  ///< without a file
  fs::path out;
};
int audit(const AuditRequest& request);

void check_config(const ConfigSource& source);

struct AblateRequest {
  ConfigSource source;
  int64_t steps = 0;  ///< 0 chooses about half a second's worth
  int rounds = 5;
  bool leave_one_out = false;
  bool json = false;
};
void ablate(const AblateRequest& request);

struct DoctorRequest {
  std::string device;  ///< "" for each one that is visible
  bool json = false;
  std::vector<fs::path> plugin_folders;
};
int doctor(const DoctorRequest& request);

/// Serves Python's Recorder over standard input and output.
void record(const ConfigSource& source, const fs::path& out);

struct ExportRequest {
  fs::path run;
  std::string table = "samples";
  std::string split;  ///< "" is the training set with any part that is held out
  fs::path dataset;
  fs::path model;
  std::string weights;  ///< of that model
  fs::path hdf5;        ///< a file for the table, instead of CSV
  std::vector<fs::path> plugin_folders;
};
/// Exports recorded rows, or else calls one of the next three.
void export_run(const ExportRequest& request);
void export_labels(const ExportRequest& request);
void export_dataset(const ExportRequest& request);
void export_model(const ExportRequest& request);
/// Its absolute path. Refuses one that holds anything.
fs::path new_folder(const fs::path& named);

struct PredictRequest {
  fs::path run;
  std::string data;
  std::string split;
  std::string weights;
  std::string table;  ///< "" is what suits the task
  std::string format = "csv";
  double min_score = 0;
  std::string device = "auto";
  bool probabilities = false;
  bool skip_unreadable = false;
  bool accept_changed_model = false;
  std::vector<std::string> settings;
  std::vector<fs::path> plugin_folders;
};
void predict(const PredictRequest& request);

struct SuspectsRequest {
  fs::path run;
  std::string table = "samples";
  std::string split = "train";
  std::string score;
  std::string ranker;
  std::vector<std::string> settings;  ///< of that ranker
  bool lowest_first = false;
  std::vector<fs::path> plugin_folders;
};
void list_suspects(const SuspectsRequest& asked);
void list_duplicates(const fs::path& run, bool outliers, const std::vector<fs::path>& plugin_folders);
void list_quality(const fs::path& run, const std::vector<fs::path>& plugin_folders);

struct CurateRequest {
  fs::path run;
  fs::path edits;
  bool accept = false;  ///< the suggestions for what is flagged, in the place of `edits`
  std::string split = "train";
  int64_t top = INT64_MAX;
  bool dry_run = false;
};
void curate(const CurateRequest& request);

void list_plugins(const std::vector<fs::path>& folders, const std::string& name, bool json);
void new_plugin(const std::string& kind, const std::string& name, const std::string& language);
/// `shell` is "bash", "zsh" or "fish".
std::string completion_script(const std::string& shell, const CLI::App& program);

}  // namespace sluice
