#include "training/summary.hpp"

#include "curation/log.hpp"
#include "files/csv_writer.hpp"
#include "libtorch/backend.hpp"
#include "terminal/messages.hpp"
#include "training/machine.hpp"

namespace sluice {
namespace {

int64_t list_skipped(const RunFolder& folder, const Data::Skipped& skipped) {
  CsvWriter csv;
  csv.row("split", "sample", "reason");
  int64_t count = 0;
  for (const auto& [split, samples] : skipped) {
    for (const auto& [sample, reason] : samples) csv.row(split, sample, reason);
    count += std::ssize(samples);
  }
  if (count > 0) write_file(folder.skipped(), csv.take());
  return count;
}

}  // namespace

void summarize(const RunFolder& folder, const RunState& state, const std::string& status, const Json& latest,
               const Json& changes, Json cost) {
  const Session& session = state.session;
  Json summary{{"format", 1}, {"status", status}, {"steps", state.position.step}, {"epochs", state.position.epoch}};
  for (const auto& item : latest.items()) {
    if (!parent_of(item.key()).empty()) summary[parent_of(item.key())][last_key_of(item.key())] = item.value();
  }
  if (state.position.best_epoch >= 0) summary["best"] = state.position.history[state.position.best_epoch];
  summary["optimizations"] = Json::object();
  summary["optimization_calls"] = Json::object();
  for (const OptimizationReport& report : session.seams.reports()) {
    summary["optimizations"][report.name] = cost["steps"] > 0 ? report.status_in_use() : report.status_at_start();
    if (!report.is_bound() || !report.counts_calls) continue;
    summary["optimization_calls"][report.name] = {
        {"taken", report.taken}, {"passed_on", report.total_passed_on()}, {"reasons", report.passed_on}};
  }
  summary["device"] = backend::device_name(session.run.device);
  summary["ranks"] = session.run.rank_count;
  summary["threads_per_rank"] = session.run.compute_threads;
  summary["skipped"] = list_skipped(folder, session.data.skipped());
  if (summary["skipped"] > 0 && status != "running")
    warn("skipped ", dump(summary["skipped"]), " unreadable samples, listed in ", folder.skipped());
  summary["changes"] = changes;
  summary["edits"] = Json::array();
  for (const auto& [step, entries] : EditLog(folder).steps())
    summary["edits"].push_back({{"step", step}, {"entries", entries}});
  cost["peak_host_bytes"] = peak_host_bytes();
  cost["peak_device_bytes"] = backend::peak_device_bytes(session.run.device);
  summary["cost"] = cost;
  summary["history"] = state.position.history;
  write_json(folder.summary(), summary);
}

std::string describe_figures(const Json& figures) {
  std::string line;
  for (const auto& item : figures.items()) {
    if (parent_of(item.key()).empty() || !item.value().is_number()) continue;
    line += text("  ", parent_of(item.key()), ' ', last_key_of(item.key()), ' ', fixed(item.value(), 4));
  }
  return line;
}

}  // namespace sluice
