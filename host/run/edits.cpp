#include "run/edits.hpp"

#include "files/csv_writer.hpp"
#include "run/box_edits.hpp"
#include "tasks/task.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

int64_t find_instance(const Catalog& catalog, const SplitCatalog& split, const Curation& curation, int64_t sample,
                      const std::string& id) {
  if (const std::optional<int64_t> added = find_added_box(curation, split, sample, id)) return *added;
  // Only its rows know a recorded run's boxes.
  const std::optional<int64_t> number = parse_integer(id);
  if (number && catalog.is_recorded && catalog.labels.task().has_boxes()) return *number;
  if (split.instance_offsets.empty()) throw BadInput("this dataset lists no instances; leave the instance empty");
  std::vector<std::string> own;
  for (int64_t i = split.instance_offsets[sample]; i < split.instance_offsets[sample + 1]; ++i)
    own.push_back(split.instance_name(split.instance_ids[i]));
  const std::optional<int64_t> place = NameFinder(own).find(id);
  if (!place) throw BadInput("unknown instance \"", id, "\"; this sample has ", own);
  return split.instance_ids[split.instance_offsets[sample] + *place];
}

/// Returns whether the box had been changed.
bool restore_box(BoxEdit& box, int64_t step) {
  if (box.is_empty()) return false;
  box = {.since = step};
  return true;
}

/// Returns whether that changes its sample's target.
bool edit_instance(Curation& curation, const std::pair<int64_t, int64_t>& key, const std::string& action,
                   int64_t step) {
  curation.kept.erase(key);
  if (action == "keep") curation.kept[key] = step;
  if (action == "discard") return curation.discarded_instances.insert(key).second;
  const bool was_changed =
      action == "restore" && curation.boxes.contains(key) && restore_box(curation.boxes[key], step);
  return curation.discarded_instances.erase(key) > 0 || was_changed;
}

/// Returns whether that changes its target.
bool restore(Curation& curation, int64_t sample, int64_t step) {
  bool had_boxes = false;
  for (const auto& [key, box] : curation.boxes_of(sample)) had_boxes |= restore_box(curation.boxes[key], step);
  curation.dismissed.erase(sample);
  curation.kept.erase(curation.kept.lower_bound({sample, std::nullopt}),
                      curation.kept.upper_bound({sample, INT64_MAX}));
  curation.discarded.erase(sample);
  curation.weights.erase(sample);
  auto& instances = curation.discarded_instances;
  const size_t before = instances.size() + curation.labels.size();
  instances.erase(instances.lower_bound({sample, INT64_MIN}), instances.upper_bound({sample, INT64_MAX}));
  curation.labels.erase(sample);
  return instances.size() + curation.labels.size() != before || had_boxes;
}

double parse_weight(const std::string& typed) {
  const double weight = require_number(typed, "the weight");
  if (weight < 0) throw BadInput("the weight ", typed, " is negative; use 0 or more");
  return weight;
}

}  // namespace

Edit edit_at(const Catalog& catalog, const std::string& split, int64_t index, std::optional<int64_t> instance,
             const std::string& action, const std::string& value) {
  const SplitCatalog& listed = catalog.splits.at(split);
  return {.sample = listed.id(index),
          .action = action,
          .value = value,
          .instance = instance ? listed.instance_name(*instance) : "",
          .split = catalog.dataset_of(split) == "val" ? "val" : ""};
}

Editor::Editor(const Catalog& catalog) : catalog_(catalog) {
  for (const auto& [name, split] : catalog.splits) ids_.emplace(name, split.ids);
}

std::optional<int64_t> Editor::find_in(const std::string& dataset, const std::string& id) {
  const SplitCatalog& listed = catalog_.splits.at(dataset);
  const int64_t index = (listed.ids.empty() ? parse_integer(id) : ids_.at(dataset).find(id)).value_or(-1);
  return index >= 0 && index < listed.count ? std::optional(index) : std::nullopt;
}

Editor::Place Editor::find_sample(const Edit& edit) {
  const std::string asked = lower_case(edit.split);
  if (!asked.empty() && !catalog_.splits.contains(asked))
    throw BadInput("this run has no split \"", edit.split, "\"; use train",
                   catalog_.splits.contains("val") ? " or val" : "");
  const std::string dataset = catalog_.dataset_of(asked);
  if (const std::optional<int64_t> index = find_in(dataset, edit.sample))
    return {dataset == "train" && catalog_.train().holds(*index) ? "train" : "val", *index};
  // A position past the training set's end is more likely a slip than a validation sample.
  if (asked.empty() && catalog_.has_own_validation_set() && !catalog_.splits.at("val").ids.empty()) {
    if (const std::optional<int64_t> index = find_in("val", edit.sample)) return {"val", *index};
  }
  const SplitCatalog& listed = catalog_.splits.at(dataset);
  throw BadInput("unknown sample \"", edit.sample, "\"; use ids as sluice suspects prints them, such as ",
                 listed.id(listed.member(0)), " (in a spreadsheet, keep that column as text)");
}

Edit Editor::apply(const Edit& edit, Curations& curations, Moment moment) {
  std::vector<std::string> actions{"keep", "discard", "restore", "relabel", "weight"};
  const auto [split, sample] = find_sample(edit);
  const SplitCatalog& listed = catalog_.splits.at(split);
  const Task& task = catalog_.labels.task();
  Curation& curation = curations[split];
  Edit exact = edit_at(catalog_, split, sample, std::nullopt, lower_case(edit.action), "");
  if (task.has_boxes()) actions.insert(actions.end(), {"move", "add", "dismiss"});
  if (std::ranges::count(actions, exact.action) == 0) {
    if (exact.action != "accept") actions.emplace_back("accept");  // which the reader of a file has resolved
    throw BadInput("unknown action \"", edit.action, "\"; ", suggestion(edit.action, actions));
  }

  if (task.has_boxes() && (exact.action == "relabel" || is_box_edit(exact))) {
    std::optional<int64_t> instance;
    if (!edit.instance.empty()) instance = find_instance(catalog_, listed, curation, sample, edit.instance);
    exact.instance = instance ? listed.instance_name(*instance) : "";
    exact.value = edit.value;
    exact.value = edit_box(exact, sample, instance, catalog_.labels, curation, moment.first_step_of(split));
    return exact;
  }
  const bool takes_value = exact.action == "relabel" || exact.action == "weight";
  const bool value_is_instance = task.has_instances() && !takes_value && edit.instance.empty();
  bool changes_target = false;
  if (const std::string& instance = value_is_instance ? edit.value : edit.instance; !instance.empty()) {
    if (takes_value)
      throw BadInput(
          task.has_boxes() ? "a box takes no weight" : "a single instance can only be kept, discarded or restored",
          "; leave the instance empty");
    const std::pair key(sample, find_instance(catalog_, listed, curation, sample, instance));
    exact.instance = listed.instance_name(key.second);
    changes_target = edit_instance(curation, key, exact.action, moment.step);
  } else if (exact.action == "keep") {
    curation.discarded.erase(sample);
    curation.kept[{sample, std::nullopt}] = moment.step;
  } else if (exact.action == "discard") {
    curation.kept.erase({sample, std::nullopt});
    curation.discarded.insert(sample);
  } else if (exact.action == "restore") {
    changes_target = restore(curation, sample, moment.first_step_of(split));
  } else if (exact.action == "relabel") {
    const bool is_one_name = task.label_entry(catalog_.labels) == LabelEntry::one_class;  // which a NameFinder reads
    const Label label = task.parse_label(is_one_name ? edit.value : undefused(edit.value), catalog_.labels);
    changes_target = curation.labels[sample].target != label.target;
    if (changes_target) curation.kept.erase({sample, std::nullopt});  // that was said of another label
    curation.labels[sample] = label;
    exact.value = label.name;
  } else {
    const double weight = parse_weight(edit.value);
    curation.weights[sample] = static_cast<float>(weight);
    exact.value = text(weight);
  }
  if (changes_target) curation.changed_at[sample] = moment.first_step_of(split);
  return exact;
}

}  // namespace sluice
