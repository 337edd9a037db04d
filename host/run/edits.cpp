#include "run/edits.hpp"

#include "run/actions.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

int64_t find_instance(const Catalog& catalog, const SplitCatalog& split, const Curation& curation, int64_t sample,
                      const std::string& id) {
  if (const Parts& parts = catalog.labels.task().parts(); !parts.have_cards)
    throw BadInput("a single ", parts.name, " takes no edit; leave the instance empty, to edit its whole sample");
  for (const auto& [key, part] : curation.parts_of(sample)) {
    if (is_added_part(key.second) && part.place && split.instance_name(key.second) == id) return key.second;
  }
  // Only its rows know a recorded run's instances.
  const std::optional<int64_t> number = parse_integer(id);
  if (number && catalog.is_recorded && catalog.labels.task().has_instances()) return *number;
  if (split.instance_offsets.empty()) throw BadInput("this dataset lists no instances; leave the instance empty");
  std::vector<std::string> own;
  for (int64_t i = split.instance_offsets[sample]; i < split.instance_offsets[sample + 1]; ++i)
    own.push_back(split.instance_name(split.instance_ids[i]));
  const std::optional<int64_t> place = NameFinder(own).find(id);
  if (!place) throw BadInput("unknown instance \"", id, "\"; this sample has ", own);
  return split.instance_ids[split.instance_offsets[sample] + *place];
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

Editor::Found Editor::find_sample(const Edit& edit) {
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
  const auto [split, sample] = find_sample(edit);
  const Task& task = catalog_.labels.task();
  const Action action = parse_action(edit.action, task.parts());
  EditSubject subject{curations[split], catalog_.labels, sample,
                      std::nullopt,     moment.step,     moment.first_step_of(split)};
  const bool takes_value = action != Action::keep && action != Action::discard && action != Action::restore;
  const bool value_is_instance = task.has_instances() && !takes_value && edit.instance.empty();
  if (const std::string& id = value_is_instance ? edit.value : edit.instance; !id.empty())
    subject.instance = find_instance(catalog_, catalog_.splits.at(split), subject.curation, sample, id);
  return edit_at(catalog_, split, sample, subject.instance, lower_case(edit.action),
                 carry_out(action, subject, edit.value));
}

}  // namespace sluice
