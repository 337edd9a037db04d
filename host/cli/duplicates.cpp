#include "analysis/duplicates.hpp"

#include "cli/commands.hpp"
#include "files/csv_writer.hpp"
#include "terminal/messages.hpp"
#include "training/reopen.hpp"

namespace sluice {
namespace {

/// Highest first, and those without one last.
std::vector<const Duplicates::Sample*> ordered_by(const Duplicates& found, double Duplicates::Sample::* score) {
  std::vector<const Duplicates::Sample*> ordered;
  ordered.reserve(found.samples.size());
  for (const Duplicates::Sample& sample : found.samples) ordered.push_back(&sample);
  std::ranges::stable_sort(ordered, std::greater(), [&](const Duplicates::Sample* sample) {
    return std::pair(std::isnan(sample->*score) ? -HUGE_VAL : sample->*score, -sample->group);
  });
  return ordered;
}

void write_twins(CsvWriter& csv, const Duplicates& found, const RunReader& run) {
  const Catalog& catalog = run.catalog();
  csv.row("split", "sample", "other_split", "other", "score", "flagged", "label", "other_label", "leak", "conflict",
          "group", "redundant", "outlier_score", "outlier", "discarded", "fingerprint");
  for (const Duplicates::Sample* sample : ordered_by(found, &Duplicates::Sample::score)) {
    const Duplicates::Sample* twin = sample->twin >= 0 ? &found.samples[sample->twin] : nullptr;
    csv.cell(sample->split).cell(catalog.splits.at(sample->split).id(sample->index));
    csv.cell(twin != nullptr ? twin->split : "");
    csv.cell(twin != nullptr ? catalog.splits.at(twin->split).id(twin->index) : "");
    csv.score(sample->score);
    csv.cell(sample->flagged ? 1 : 0).cell(sample->label).cell(twin != nullptr ? twin->label : "");
    csv.cell(sample->leak ? 1 : 0).cell(sample->conflict ? 1 : 0);
    csv.cell(sample->flagged ? text(sample->group) : "").cell(sample->redundant ? 1 : 0);
    csv.score(sample->outlier_score);
    csv.row(sample->outlier ? 1 : 0, sample->discarded ? 1 : 0,
            run.sample_keys().at(sample->split, sample->index).spelt());
  }
}

void write_outliers(CsvWriter& csv, const Duplicates& found, const RunReader& run) {
  const Catalog& catalog = run.catalog();
  csv.row("split", "sample", "label", "score", "flagged", "discarded", "fingerprint");
  for (const Duplicates::Sample* sample : ordered_by(found, &Duplicates::Sample::outlier_score)) {
    csv.cell(sample->split).cell(catalog.splits.at(sample->split).id(sample->index)).cell(sample->label);
    csv.score(sample->outlier_score);
    csv.row(sample->outlier ? 1 : 0, sample->discarded ? 1 : 0,
            run.sample_keys().at(sample->split, sample->index).spelt());
  }
}

}  // namespace

void list_duplicates(const fs::path& run, bool outliers, const std::vector<fs::path>& plugin_folders) {
  using Sample = Duplicates::Sample;
  const RunReader reader(run);
  const Catalog& catalog = reader.catalog();
  const Duplicates found = find_duplicates(reader, reopen_data(reader, plugin_folders));
  for (const std::string& note : found.notes) warn(note);
  if (!found.impossible.empty()) throw BadInput(run, ": ", found.impossible);

  CsvWriter csv(stdout);
  (outliers ? write_outliers : write_twins)(csv, found, reader);
  csv.flush();
  info("copies: ", found.count(&Sample::flagged), " of ", counted(std::ssize(found.samples), "sample"), ", in ",
       counted(found.group_count(), "group"), "; ", found.count(&Sample::conflict), " with conflicting labels");
  if (catalog.splits.contains("val")) {
    info("leaks: ", found.count(&Sample::leak), " of ", counted(catalog.splits.at("val").size(), "validation sample"),
         " with a copy in training");
  }
  if (!found.has_outlier_scores()) {
    info("outliers: there are too few different samples to tell");
  } else {
    info("outliers: ", found.outliers.size());
  }
}

}  // namespace sluice
