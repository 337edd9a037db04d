#include "training/reopen.hpp"

#include <list>
#include "data/photo.hpp"
#include "files/typed_text.hpp"
#include "terminal/messages.hpp"
#include "training/session.hpp"

namespace sluice {

namespace {

/// The rest may name plugins that are not to be loaded, and has no say in what the data is.
Config config_of_data(const RunReader& reader, const std::vector<fs::path>& plugin_folders) {
  std::vector<Override> changes;
  for (const char* assignment : {"device=cpu", "threads=1", "model=null", "data.transforms=[]", "data.sampler=null",
                                 "loss=null", "signals=[]", "loggers=[]", "optimizations=[]"})
    changes.push_back({Override::Kind::set, assignment});
  return load_stored_config(reader.folder().config(), changes, plugin_folders);
}

bool may_name_files(const PluginChoice& choice) {
  const auto& options = choice.plugin->declared_options;
  const auto first = std::ranges::find(options, SLUICE_VALUE_PATH, &Option::type);
  const auto* path = first != options.end() ? std::get_if<std::string>(&choice.options.at(first->name)) : nullptr;
  std::error_code absent;
  return path != nullptr && (fs::exists(*path, absent) || may_be_pattern(*path));
}

/// A plugin's messages may quote the file, which may be any of the reader's.
std::unique_ptr<Source> reopen_discreetly(const RunReader& reader, const Config& config, const PluginChoice& choice,
                                          const sluice_run& run, const std::string& name) {
  const auto open = [&] { return reopen(choice, config.settings.data.train, run, reader.catalog(), name); };
  if (!config.is_distrusted || !may_name_files(choice) || is_own_run(reader)) return open();
  const Quiet quiet;
  std::unique_ptr<Source> source;
  if (guard([&] { source = open(); }) == SLUICE_OK) return source;
  throw BadInput(choice.place, ": cannot be opened as the data that the run trained on; if the run's config names the ",
                 "right files, add --trust");
}

}  // namespace

OpenedDataset::OpenedDataset(const RunReader& reader, const std::string& split,
                             const std::vector<fs::path>& plugin_folders)
    : name(reader.catalog().dataset_of(split)),
      config(config_of_data(reader, plugin_folders)),
      choice(config.settings.data.dataset(name)),
      run(start_run(config, Placement(), reader.catalog().data_rules)),
      source(reopen_discreetly(reader, config, choice, run, name)),
      clearance(reader, config, name, *source) {
  if (const std::string& what = clearance.what_has_changed(); !what.empty())
    change_note =
        text(name == "val" ? "the validation" : "the training", " set has changed since the run (", what, ')');
  if (!clearance.changes().somewhere.empty()) throw BadInput(change_note, "; put it back as it was");
}

ReopenedData reopen_data(const RunReader& run, const std::vector<fs::path>& plugin_folders) {
  const auto opened = std::make_shared<std::list<OpenedDataset>>();
  ReopenedData data{.owner = opened};
  const Catalog& catalog = run.catalog();
  try {
    const Quiet no_repeated_warnings;
    for (const std::string& name : catalog.datasets()) {
      OpenedDataset& dataset = opened->emplace_back(run, name, plugin_folders);
      std::vector<int64_t> unusable;
      for (int64_t index = 0; index < catalog.splits.at(name).count; ++index) {
        if (!dataset.clearance.may_use(index) || std::ranges::binary_search(dataset.clearance.changes().altered, index))
          unusable.push_back(index);
      }
      std::string note = dataset.change_note;
      if (note.empty() && !unusable.empty()) {
        note = text(counted(std::ssize(unusable), "sample"), " in ", name,
                    " cannot be confirmed as the run's; if its config names the right files, add --trust");
      }
      data.datasets[name] = {std::move(dataset.source), unusable, note};
    }
  } catch (const std::runtime_error& error) {
    if (!catalog.is_recorded) data.datasets.clear();
    data.failure = error.what();
  }
  return data;
}

ReopenedData reopen_photos(const RunReader& run, const std::vector<fs::path>& plugin_folders) {
  const Catalog& catalog = run.catalog();
  if (!has_photos(catalog)) return {};
  ReopenedData data = reopen_data(run, plugin_folders);
  const Quiet no_repeated_warnings;
  for (const OpenedDataset& opened : *std::static_pointer_cast<const std::list<OpenedDataset>>(data.owner)) {
    if (!data.datasets.contains(opened.name)) continue;
    std::unique_ptr<Source>& source = data.datasets.at(opened.name).source;
    PluginChoice unsized = opened.choice;
    const auto size = unsized.options.find("size");
    if (size == unsized.options.end() || std::holds_alternative<std::monostate>(size->second) ||
        !reads_files(*source, catalog.splits.at(opened.name).count))
      continue;
    size->second = {};
    // A plugin that insists on a size stays as it was opened.
    guard([&] { source = reopen(unsized, opened.config.settings.data.train, opened.run, catalog, opened.name); });
  }
  return data;
}

}  // namespace sluice
