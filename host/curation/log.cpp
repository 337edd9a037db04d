#include "curation/log.hpp"

#include "files/csv_writer.hpp"

namespace sluice {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Edit, sample, action, value, instance)

namespace {

/// The editor reads cells as CSV has them, where an apostrophe may be there only to defuse a formula.
Edit as_cells(const Edit& exact) {
  return {defused(exact.sample), exact.action, exact.value.starts_with('\'') ? defused(exact.value) : exact.value,
          exact.instance};
}

}  // namespace

int64_t EditLog::count() const {
  int64_t entries = 0;
  while (fs::exists(file(entries + 1))) ++entries;
  return entries;
}

int64_t EditLog::append(const std::vector<Edit>& edits) const {
  make_folder(folder_);
  for (int64_t entry = count() + 1;; ++entry) {
    PendingFile pending(file(entry));
    pending.write(dump({{"format", 1}, {"edits", edits}}) + '\n');
    if (pending.seal_if_new()) return entry;
  }
}

std::vector<Edit> EditLog::read(int64_t entry) const { return read_stored_json(file(entry)).at("edits"); }

void EditLog::apply(int64_t from, int64_t to, const Catalog& catalog, Curation& curation) const {
  if (from >= to) return;
  const Editor editor(catalog);
  for (int64_t entry = from + 1; entry <= to; ++entry) {
    for (const Edit& edit : read(entry)) within(file(entry).string(), [&] { editor.apply(as_cells(edit), curation); });
  }
}

Curation EditLog::all(const Catalog& catalog) const {
  Curation curation;
  apply(0, count(), catalog, curation);
  return curation;
}

EditLog::Steps EditLog::steps() const {
  Steps steps;
  if (!fs::exists(folder_ / "applied.json")) return steps;
  const Json stored = read_stored_json(folder_ / "applied.json");
  for (const Json& change : stored.at("applied")) steps[change.at("step")] = change.at("entries");
  return steps;
}

void EditLog::record(const Steps& steps) const {
  Json applied = Json::array();
  for (const auto& [step, entries] : steps) applied.push_back({{"step", step}, {"entries", entries}});
  write_json(folder_ / "applied.json", {{"format", 1}, {"applied", applied}});
}

std::vector<Edit> import_edits(const fs::path& source, const Catalog& catalog) {
  if (!fs::is_directory(source)) return read_edits_file(source, catalog);
  const EditLog log(RunFolder::existing(source));
  Curation trial;
  const int64_t entries = log.count();
  log.apply(0, entries, catalog, trial);
  std::vector<Edit> edits;
  for (int64_t entry = 1; entry <= entries; ++entry) std::ranges::move(log.read(entry), std::back_inserter(edits));
  return edits;
}

}  // namespace sluice
