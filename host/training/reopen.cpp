#include "training/reopen.hpp"

#include <list>

#include "data/has_photos.hpp"
#include "terminal/messages.hpp"
#include "training/opened_dataset.hpp"

namespace sluice {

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
