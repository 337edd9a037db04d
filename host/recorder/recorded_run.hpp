// A run whose loop is the user's own. Each rank of that loop has one, in a process of its own, and Python tells it what
// to do. The requests come from sdk/python/sluice/recorder.py.
#pragma once

#include "recorder/logged_batch.hpp"
#include "recorder/shown_data.hpp"
#include "run/stored_rows.hpp"
#include "run/writer.hpp"
#include "terminal/progress.hpp"
#include "training/listeners.hpp"

namespace sluice {

class RecordedRun {
 public:
  RecordedRun(Config config, const fs::path& out, const Json& opening);

  /// Says how far any earlier attempts have come.
  Json earlier() const;
  /// The leader decides at which step the run goes on, and drops what lies beyond. Others join its attempt.
  Json begin(const Json& request);
  void add(std::string_view calls);
  Json edits(const Json& request);
  /// How long rows may still wait for their flush.
  double seconds_to_flush() const;
  void flush();
  void commit();
  /// Whether the last epoch has about as many rows as the one before, or else as this rank's part of the data.
  bool is_epoch_whole() const;
  /// The run is merged only if it has `finished`, and so every rank has committed its rows.
  void end(const std::string& status);

 private:
  bool leads() const { return run_.rank == 0; }
  void claim(bool may_go_on);
  int64_t step_to_go_on_from(const Json& request) const;
  void record(const LoggedBatch& call);
  /// Writes the catalog again if higher indices have come.
  void grow_catalog();
  void warn_of_unseen_samples() const;
  void note_edits(int64_t step, int64_t entries) const;
  void write_summary(const std::string& status, const Position& position) const;

  Config config_;
  Catalog catalog_;
  int ranks_;
  std::vector<const char*> class_names_;
  sluice_data_view data_view_{};
  sluice_model no_model_{.size = sizeof no_model_, .loss = "custom"};
  sluice_model_view model_view_{.size = sizeof model_view_, .plugin = "", .options_json = "{}", .table = &no_model_};
  sluice_run run_;
  BatchUnpacker unpacker_;
  std::optional<Listeners> listeners_;
  RowBuffer rows_{{}};
  Figures step_metrics_;
  RunWriter writer_;
  std::optional<ShownData> shown_;
  /// Of the earlier attempts: each epoch's first step, and the one after its last.
  std::map<int64_t, std::pair<int64_t, int64_t>> earlier_epochs_;
  std::optional<StoredRows> earlier_rows_;
  std::string earlier_status_;
  std::map<std::string, int64_t> counts_;  ///< by split: one more than the highest index so far
  std::map<int64_t, int64_t> trained_;     ///< rows, by epoch
  int64_t edits_taken_early_ = 0;
  bool has_begun_ = false;
  Cost cost_;
  Clock::time_point began_at_;
  Clock::time_point flushed_at_ = Clock::now();
};

}  // namespace sluice
