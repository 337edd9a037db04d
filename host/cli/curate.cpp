#include "analysis/suggestions.hpp"
#include "cli/commands.hpp"
#include "files/csv_writer.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

std::vector<Edit> edits_asked_for(const RunReader& run, const CurateRequest& request) {
  if (!request.accept) {
    Curations earlier;  // a box that was added has an id only there
    for (const auto& [split, listed] : run.catalog().splits) {
      if (run.catalog().labels.task().has_boxes()) earlier[split] = run.curation(split);
    }
    std::vector<Edit> edits = read_edits_file(request.edits, run.catalog(), earlier);
    if (edits.empty()) warn(request.edits, ": has no row with an action, so nothing was recorded");
    return edits;
  }
  std::vector<Edit> edits = accept_suggestions(run, request.split, request.top);
  if (edits.empty()) {
    warn("no flagged sample has a suggestion, so nothing was recorded");
  } else if (request.split == "val") {
    warn("labels that the model has suggested flatter it; for figures to rely on, have a person review them");
  }
  return edits;
}

/// As --edits takes them.
void print_edits(const std::vector<Edit>& edits) {
  CsvWriter csv(stdout);
  csv.row("sample", "action", "value", "instance", "split");
  for (const Edit& edit : edits) csv.row(edit.sample, edit.action, edit.value, edit.instance, edit.split);
  csv.flush();
}

}  // namespace

void curate(const CurateRequest& request) {
  const RunReader run(request.run);
  const std::vector<Edit> edits = edits_asked_for(run, request);
  if (request.dry_run) print_edits(edits);
  if (request.dry_run || edits.empty()) return;
  const EditLog log(run.folder());
  const int64_t entry = log.append(edits);
  info("recorded ", counted(std::ssize(edits), "edit"), " as entry ", entry,
       log.alters_data_after(entry - 1, run.catalog())
           ? ". A live run takes them up now, and any other when it goes on with --resume; for a finished run, raise "
             "epochs too. For the cleaned data, use sluice export --dataset"
           : "");
}

}  // namespace sluice
