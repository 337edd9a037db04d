#include "run/edits.hpp"

#include "run/actions.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

std::optional<int64_t> find_added_part(const SplitCatalog& split, const Curation& curation, int64_t sample,
                                       const std::string& id) {
  const int64_t number = parse_integer(id.substr(id.rfind('-') + 1)).value_or(0);
  if (number <= 0 || !is_added_part(added_part_id(number))) return std::nullopt;
  const int64_t part = added_part_id(number);
  return curation.edit_of_part(sample, part).place && split.instance_name(part) == id ? std::optional(part)
                                                                                      : std::nullopt;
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

int64_t Editor::find_instance(const std::string& split, const Curation& curation, int64_t sample,
                              const std::string& id) {
  constexpr int64_t most_to_spell_again = 16;
  const Task& task = catalog_.labels.task();
  const SplitCatalog& listed = catalog_.splits.at(split);
  if (!task.parts().have_cards)
    throw BadInput("a single ", task.parts().name,
                   " takes no edit; leave the instance empty, to edit its whole sample");
  if (const std::optional<int64_t> added = find_added_part(listed, curation, sample, id)) return *added;
  // Only its rows know a recorded run's instances.
  const std::optional<int64_t> number = parse_integer(id);
  if (number && catalog_.is_recorded && task.has_instances()) return *number;
  if (listed.instance_offsets.empty()) throw BadInput("this dataset lists no instances; leave the instance empty");
  const int64_t first = listed.instance_offsets[sample];
  const std::span own = std::span(listed.instance_ids).subspan(first, listed.instance_offsets[sample + 1] - first);
  InstanceNames few;
  InstanceNames& names = std::ssize(own) > most_to_spell_again ? crowded_[{split, sample}] : few;
  if (names.all.empty()) {
    for (const int64_t instance : own) names.all.push_back(listed.instance_name(instance));
    names_spelt_ += std::ssize(own);
  }
  const std::optional<int64_t> place = names.finder.find(id);
  if (!place) throw BadInput("unknown instance \"", id, "\"; this sample has ", names.all);
  return own[*place];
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
    subject.instance = find_instance(split, subject.curation, sample, id);
  return edit_at(catalog_, split, sample, subject.instance, lower_case(edit.action),
                 carry_out(action, subject, edit.value));
}

}  // namespace sluice
