#include "training/reopen.hpp"

#include <list>

#include "terminal/messages.hpp"
#include "training/opened_dataset.hpp"

namespace sluice {

ReopenedData reopen_data(const RunReader& run, const std::vector<fs::path>& plugin_folders) {
  const auto opened = std::make_shared<std::list<OpenedDataset>>();
  ReopenedData data{.owner = opened};
  const Catalog& catalog = run.catalog();
  try {
    const Quiet no_repeated_warnings;
    for (const auto& [split, listed] : catalog.splits) {
      if (catalog.dataset_of(split) != split) continue;
      OpenedDataset& dataset = opened->emplace_back(run, split, plugin_folders);
      std::ranges::sort(dataset.changes.altered);
      data.datasets[split] = {std::move(dataset.source), dataset.changes.altered, dataset.change_note};
    }
  } catch (const std::runtime_error& error) {
    if (!catalog.is_recorded) data.datasets.clear();
    data.failure = error.what();
  }
  return data;
}

}  // namespace sluice
