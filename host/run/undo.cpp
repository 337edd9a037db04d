#include "run/undo.hpp"

#include "tasks/detection/box_ranking.hpp"

namespace sluice {
namespace {

/// Those that take a sample from no edits to its present ones.
std::vector<Edit> edits_of(const Curation& curation, const Catalog& catalog, const std::string& split, int64_t index) {
  std::vector<Edit> edits;
  const auto add = [&](const char* action, const std::string& value = "",
                       std::optional<int64_t> instance = std::nullopt) {
    edits.push_back(edit_at(catalog, split, index, instance, action, value));
  };
  add("restore");
  if (curation.labels.contains(index)) add("relabel", curation.labels.at(index).name);
  if (curation.weights.contains(index)) add("weight", text(curation.weights.at(index)));
  for (const auto& [key, box] : curation.boxes_of(index)) {
    if (curation.discarded_instances.contains(key)) continue;
    const std::string label = catalog.labels.class_name(box.label.value_or(-1));
    if (is_added_box(key.second) && box.place) add("add", text(label, ' ', spelt_box(*box.place)));
    if (!is_added_box(key.second) && box.label) add("relabel", label, key.second);
    if (!is_added_box(key.second) && box.place) add("move", spelt_box(*box.place), key.second);
  }
  for (auto [no, end] = curation.dismissed.equal_range(index); no != end; ++no) add("dismiss", spelt_box(no->second));
  const auto& gone = curation.discarded_instances;
  for (auto key = gone.lower_bound({index, INT64_MIN}); key != gone.end() && key->first == index; ++key) {
    if (!is_added_box(key->second)) add("discard", "", key->second);
  }
  for (auto kept = curation.kept.lower_bound({index, std::nullopt});
       kept != curation.kept.end() && kept->first.first == index; ++kept) {
    if (!is_added_box(kept->first.second.value_or(0))) add("keep", "", kept->first.second);
  }
  if (curation.discarded.contains(index)) add("discard");
  return edits;
}

}  // namespace

std::vector<Edit> edits_to_undo(const EditLog& log, int64_t entry, const Catalog& catalog) {
  const int64_t last = log.count();
  if (entry < 1 || entry > last) throw BadInput("the run has no entry ", entry, " of edits");
  Curations before;
  log.apply(0, entry - 1, catalog, before);
  Curations after = before;
  log.apply(entry - 1, entry, catalog, after);
  Curations now = after;
  log.apply(entry, last, catalog, now);

  Editor editor(catalog);
  std::set<std::pair<std::string, int64_t>> seen;
  std::vector<Edit> undoing;
  for (const Edit& edit : log.read(entry)) {
    const auto [split, index] = editor.find_sample(as_cells(edit));
    if (!seen.emplace(split, index).second) continue;
    if (edits_of(now[split], catalog, split, index) != edits_of(after[split], catalog, split, index))
      throw BadInput("the sample ", edit.sample, " has been edited since; undo that first");
    std::ranges::move(edits_of(before[split], catalog, split, index), std::back_inserter(undoing));
  }
  return undoing;
}

}  // namespace sluice
