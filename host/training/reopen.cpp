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
    for (const std::string& name : catalog.datasets()) {
      OpenedDataset& dataset = opened->emplace_back(run, name, plugin_folders);
      std::vector<int64_t> unusable;
      for (int64_t index = 0; index < catalog.splits.at(name).count; ++index) {
        if (!dataset.clearance.may_use(index) || std::ranges::binary_search(dataset.clearance.changes().altered, index))
          unusable.push_back(index);
      }
      data.datasets[name] = {std::move(dataset.source), unusable, dataset.change_note};
    }
  } catch (const std::runtime_error& error) {
    if (!catalog.is_recorded) data.datasets.clear();
    data.failure = error.what();
  }
  return data;
}

}  // namespace sluice
