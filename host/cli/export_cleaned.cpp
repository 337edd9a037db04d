// sluice export --table labels, and --dataset: the data as the edits have left it.
#include <list>
#include <sluice/text_file.hpp>

#include "analysis/recorded_labels.hpp"
#include "cli/commands.hpp"
#include "data/plan.hpp"
#include "files/csv_writer.hpp"
#include "files/durable.hpp"
#include "run/label_version.hpp"
#include "terminal/messages.hpp"
#include "training/reopen.hpp"

namespace sluice {
namespace {

void require_split(const RunReader& run, const std::string& split) {
  if (split.empty() || run.catalog().splits.contains(split)) return;
  throw BadInput(run.folder().path, ": has no split \"", split, "\"; use train",
                 run.catalog().splits.contains("val") ? " or val" : "");
}

/// The edits of every split that reads `dataset`.
Curation edits_to(const RunReader& run, const std::string& dataset) {
  Curation all;
  for (const auto& [split, listed] : run.catalog().splits) {
    if (run.catalog().dataset_of(split) != dataset) continue;
    Curation own = run.curation(split);
    all.discarded.merge(own.discarded);
    all.labels.merge(own.labels);
    all.weights.merge(own.weights);
    all.discarded_instances.merge(own.discarded_instances);
    all.parts.merge(own.parts);
    if (!own.name_of_parts.empty()) all.name_of_parts = own.name_of_parts;
  }
  std::erase_if(all.labels, [&](const auto& label) { return all.discarded.contains(label.first); });
  std::erase_if(all.discarded_instances, [&](const auto& pair) { return all.discarded.contains(pair.first); });
  std::erase_if(all.parts, [&](const auto& part) { return all.discarded.contains(part.first.first); });
  return all;
}

/// Where rows go by position, an edit to a sample that has changed may now be one to another sample.
void require_edits_to_fit(const OpenedDataset& data, const Curation& edits, const SplitCatalog& listed) {
  if (data.change_note.empty()) return;
  std::unordered_set<int64_t> edited = edits.discarded;
  for (const auto& [index, label] : edits.labels) edited.insert(index);
  for (const auto& [index, instance] : edits.discarded_instances) edited.insert(index);
  for (const auto& [key, part] : edits.parts) {
    if (!part.is_empty()) edited.insert(key.first);
  }
  for (const auto* samples : {&data.clearance.changes().relabelled, &data.clearance.changes().altered}) {
    for (const int64_t index : *samples) {
      if (!edited.contains(index)) continue;
      throw BadInput(data.change_note, ", so the edit of sample ", listed.id(index),
                     " may no longer fit; put the data back as it was, or restore that sample with sluice curate");
    }
  }
}

void tell_of_changes(const OpenedDataset& data) {
  if (!data.change_note.empty()) warn(data.change_note, "; it is taken as it is now");
}

void tell_of_weights(const Curation& edits) {
  if (!edits.weights.empty())
    warn("the weights of ", counted(std::ssize(edits.weights), "sample"),
         " are not exported; to train with them, use the original data with \"edits\"");
}

void tell_of_what_is_not_exported(const RunReader& run, const std::string& split, const Curation& edits) {
  tell_of_weights(edits);
  if (split.empty() && run.catalog().has_own_validation_set())
    info("the validation set is a dataset of its own; add --split val for that one");
}

bool lies_within(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

/// If `path` is or lies near the top of a folder "train" that has others such as "test" beside it, all of those.
std::vector<fs::path> folders_of_splits(fs::path path) {
  static const std::set<std::string> held_out{"val", "valid", "validation", "dev", "eval", "test", "testing"};
  const auto name_of = [](const fs::path& folder) { return lower_case(folder.filename().string()); };
  std::error_code unreadable;
  for (int up = 0; up <= 2; ++up, path = path.parent_path()) {
    if ((name_of(path) != "train" && name_of(path) != "training") || !fs::is_directory(path, unreadable)) continue;
    std::vector folders{path};
    for (const fs::directory_entry& other : fs::directory_iterator(path.parent_path(), unreadable)) {
      if (held_out.contains(name_of(other)) && other.is_directory(unreadable)) folders.push_back(fs::canonical(other));
    }
    if (folders.size() > 1) return folders;
  }
  return {};
}

/// The folders that a copy must stay out of, since it would become a part of what it is made from.
class Originals {
 public:
  void add_named(const PluginChoice& choice) {
    for (const Option& option : choice.plugin->declared_options) {
      const auto* path = std::get_if<std::string>(&choice.options.at(option.name));
      if (option.type != SLUICE_VALUE_PATH || path == nullptr || !fs::exists(*path)) continue;
      named_.push_back(fs::canonical(*path));
      if (fs::is_directory(*path)) folders_.insert(named_.back());
    }
  }

  /// After add_named. A folder of photos may be named only in a file, or be reached by a link.
  void add_samples(const OpenedDataset& data, int64_t count) {
    std::set<fs::path> seen;
    for (int64_t index = 0; data.source->can_identify() && index < count; ++index) {
      const char* file = data.source->position_of(index) >= 0 ? data.source->identify(index).file : nullptr;
      if (file == nullptr || !seen.insert(fs::path(file).parent_path()).second) continue;
      if (std::ranges::count(named_, fs::weakly_canonical(file)) == 0)
        of_samples_.insert(fs::weakly_canonical(fs::path(file).parent_path()));
    }
  }

  /// A folder that holds the run too is where the user works, whatever else lies there.
  void require_outside(const fs::path& copy, const fs::path& run, bool is_of_all_splits) const {
    std::set<fs::path> folders = of_samples_;
    folders.insert(folders_.begin(), folders_.end());
    std::set<fs::path> used = folders;
    used.insert(named_.begin(), named_.end());
    for (const fs::path& path : used) {
      const std::vector<fs::path> splits = folders_of_splits(path);
      folders.insert(splits.begin(), splits.end());
      if (is_of_all_splits && !splits.empty()) folders.insert(splits[0].parent_path());
    }
    if (is_of_all_splits && !of_samples_.empty() && !named_.empty()) folders.insert(root());
    for (const fs::path& folder : folders) {
      const bool is_the_dataset = !named_.empty() && named_.front() == folder;
      if (lies_within(copy, folder) && (is_the_dataset || !lies_within(run, folder)))
        throw BadInput(copy, ": lies within the dataset ", folder,
                       ", which is never touched; name a folder outside it");
    }
  }

 private:
  /// What holds all that is named and some samples, if it is as near as "coco" is to "coco/annotations/train.json".
  fs::path root() const {
    const auto holds_all = [&](const fs::path& folder) {
      const auto is_held = [&](const fs::path& path) { return lies_within(path, folder); };
      return std::ranges::all_of(named_, is_held) && std::ranges::any_of(of_samples_, is_held);
    };
    const fs::path& first = named_.front();
    for (const fs::path& folder : {first, first.parent_path(), first.parent_path().parent_path()}) {
      if (holds_all(folder)) return folder;
    }
    return first;
  }

  std::vector<fs::path> named_;
  std::set<fs::path> folders_;  ///< among those
  std::set<fs::path> of_samples_;
};

/// One of the run's datasets, checked and ready to be copied.
struct EditedDataset {
  EditedDataset(const RunReader& run, const std::string& split, const ExportRequest& request)
      : data(run, split, request.plugin_folders),
        listed(run.catalog().splits.at(data.name)),
        edits(edits_to(run, data.name)) {
    if (!data.source->can_write_copy()) {
      throw BadInput("the dataset \"", data.choice.plugin->name,
                     "\" cannot write a copy of itself; use --table labels for the samples that stay and their labels");
    }
    require_edits_to_fit(data, edits, listed);
    data.clearance.require_to_copy();
    tell_of_changes(data);
    if (std::ssize(edits.discarded) == listed.count)
      throw BadInput(request.run, ": every sample is discarded; restore some with sluice curate");
  }

  const OpenedDataset data;
  const SplitCatalog& listed;
  Curation edits;
};

/// Returns the settings that read the copy once `folder` has become `target`.
std::string write_copies(const std::list<EditedDataset>& datasets, const std::vector<std::string>& classes,
                         bool is_of_all_splits, const fs::path& folder, const fs::path& target) {
  std::vector<Source::Copy> copies;
  copies.reserve(datasets.size());
  for (const EditedDataset& each : datasets) copies.push_back({each.data.source.get(), &each.edits});
  const bool is_at_once = is_of_all_splits && copies.front().source->can_write_splits() &&
                          datasets.front().data.choice.plugin->name == datasets.back().data.choice.plugin->name;
  if (is_at_once) Source::write_splits(copies, classes, folder);
  std::string settings;
  for (auto copy = copies.begin(); const EditedDataset& each : datasets) {
    const fs::path own = is_at_once || copies.size() == 1 ? folder : folder / each.data.name;
    if (!is_at_once) {
      make_folder(own);
      if (is_of_all_splits && copy->source->can_write_splits()) {
        Source::write_splits({copy, 1}, classes, own);
      } else {
        Source::write_copy(*copy, classes, own);
      }
    }
    for (const auto& [option, named] : (copy++)->paths) {
      fs::path path = own / named;
      if (lies_within(path, folder))
        path = ((target / path.lexically_relative(folder)).lexically_normal() / "").parent_path();
      settings += " --set " + shell_quoted(text("data.", each.data.name, '.', option, '=', path));
    }
  }
  return settings;
}

void export_recorded_labels(const RunReader& run, const std::string& split) {
  const std::vector<std::string> names = recorded_labels(run, split, WhichRow::first);
  if (names.empty()) throw BadInput(run.folder().path, ": no signal has recorded the labels in ", split, "; log some");
  const Curation edits = edits_to(run, split);
  CsvWriter csv(stdout);
  csv.row("sample", "label", "fingerprint");
  for (int64_t index = 0; index < std::ssize(names); ++index) {
    if (edits.discarded.contains(index)) continue;
    csv.row(run.catalog().splits.at(split).id(index),
            edits.labels.contains(index) ? edits.labels.at(index).name : names[index],
            run.sample_keys().at(split, index).spelt());
  }
  csv.flush();
  if (const int64_t lacking = std::ranges::count(names, ""); lacking > 0)
    info("no label was logged for ", counted(lacking, "sample"));
  tell_of_what_is_not_exported(run, split == "train" ? "" : split, edits);
}

}  // namespace

void export_labels(const ExportRequest& request) {
  const RunReader run(request.run);
  require_split(run, request.split);
  const Labelling& labelling = run.catalog().labels;
  if (!labelling.task().has_plain_label(labelling))
    throw BadInput(request.run,
                   ": its labels are for parts of a sample, and do not fit in a cell; use --dataset instead");
  if (run.catalog().is_recorded) {
    export_recorded_labels(run, request.split.empty() ? "train" : request.split);
    return;
  }
  const OpenedDataset data(run, request.split, request.plugin_folders);
  const SplitCatalog& listed = run.catalog().splits.at(request.split.empty() ? "train" : request.split);
  const Curation edits = edits_to(run, data.name);
  require_edits_to_fit(data, edits, listed);
  data.clearance.require_to_use_all();
  tell_of_changes(data);
  if (data.clearance.changes().added.count > 0)
    warn("samples that have come since the run are not listed; --dataset copies them too");

  // Of the data as it is now, since the labels are.
  const SampleKeys keys(run.catalog(), data.clearance.fingerprints(), read_provenance(run.folder()));
  const std::vector<int64_t> unlabelled = data.source->unlabelled_in({.count = listed.count});
  CsvWriter csv(stdout);
  csv.row("sample", "label", "fingerprint");
  for (const int64_t index : members_of(request.split.empty() ? SplitCatalog{.count = listed.count} : listed)) {
    if (edits.discarded.contains(index) || data.source->position_of(index) < 0) continue;
    std::optional<std::string> label;
    if (edits.labels.contains(index)) {
      label = edits.labels.at(index).name;
    } else if (!std::ranges::binary_search(unlabelled, index) &&
               guard([&] { label = label_in_data(*data.source, index, labelling); }) != SLUICE_OK) {
      warn("sample ", listed.id(index), " cannot be read, so its label is left empty: ", host->error());
    }
    csv.row(listed.id(index), label.value_or(""), keys.at(data.name, index).spelt());
  }
  csv.flush();
  tell_of_what_is_not_exported(run, request.split, edits);
}

void export_dataset(const ExportRequest& request) {
  const RunReader run(request.run);
  const bool is_of_all_splits = request.split == "all";
  if (!is_of_all_splits) require_split(run, request.split);
  if (request.split == "val" && !run.catalog().has_own_validation_set())
    throw BadInput(request.run,
                   ": its validation set is held out from the training set, whose copy includes it; leave --split out");
  const fs::path target = new_folder(request.dataset);
  std::list<EditedDataset> datasets;
  for (const std::string& split : is_of_all_splits ? run.catalog().datasets() : std::vector{request.split})
    datasets.emplace_back(run, split, request);
  Originals originals;
  for (const std::string& name : run.catalog().datasets())
    originals.add_named(datasets.front().data.config.settings.data.dataset(name));
  for (const EditedDataset& each : datasets) originals.add_samples(each.data, each.listed.count);
  originals.require_outside(target, fs::canonical(run.folder().path), is_of_all_splits);

  const PendingFolder pending(target);
  std::string settings =
      write_copies(datasets, run.catalog().labels.classes, is_of_all_splits, pending.temporary(), target);
  pending.seal();
  if (request.split.empty() && run.catalog().has_own_validation_set())
    info("the validation set is a dataset of its own; add --split val for that one, or --split all for every split");
  std::string contents;
  for (EditedDataset& each : datasets) {
    tell_of_weights(each.edits);
    each.edits.weights.clear();
    contents += text(contents.empty() ? "" : "; ", describe(label_version(each.edits, each.listed)),
                     datasets.size() > 1 ? " in " + each.data.name : "");
  }
  // The copy has the edits in it.
  if (!settings.empty() && datasets.front().data.config.settings.edits) settings += " --set edits=null";
  info("wrote ", target, " with ", contents, settings.empty() ? "" : ". To train on it:", settings);
}

}  // namespace sluice
