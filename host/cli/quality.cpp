#include "analysis/quality.hpp"

#include "cli/commands.hpp"
#include "files/csv_writer.hpp"
#include "terminal/messages.hpp"
#include "training/reopen.hpp"

namespace sluice {

void list_quality(const fs::path& run, const std::vector<fs::path>& plugin_folders) {
  const RunReader reader(run);
  const Quality found = judge_quality(reader, reopen_photos(reader, plugin_folders));
  if (!found.impossible.empty()) throw BadInput(run, ": ", found.impossible);
  for (const std::string& note : found.notes) warn(note);

  CsvWriter csv(stdout);
  csv.row("split", "sample", "issue", "score", "flagged", "fingerprint");
  for (const Quality::Photo& photo : found.photos) {
    csv.cell(photo.split).cell(reader.catalog().splits.at(photo.split).id(photo.index)).cell(photo.issue_name());
    csv.score(photo.score);
    csv.row(photo.flagged ? 1 : 0, reader.sample_keys().at(photo.split, photo.index).spelt());
  }
  csv.flush();
  info("flagged among ", counted(std::ssize(found.photos), "photo"), ": ", found.describe_flagged());
}

}  // namespace sluice
