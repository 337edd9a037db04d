#include "training/opened_dataset.hpp"

#include "training/session.hpp"

namespace sluice {

OpenedDataset::OpenedDataset(const RunReader& reader, const std::string& split,
                             const std::vector<fs::path>& plugin_folders)
    : name(reader.catalog().dataset_of(split)),
      config(load_stored_config(reader.folder().config(),
                                {{Override::Kind::set, "device=cpu"}, {Override::Kind::set, "threads=1"}},
                                plugin_folders)),
      choice(name == "val" ? config.settings.data.val.value() : config.settings.data.train),
      run(start_run(config, Placement(), reader.catalog().data_rules)),
      source(reopen(choice, config.settings.data.train, run, reader.catalog(), name)) {
  Fingerprints fingerprints = reader.fingerprints();
  changes = find_changes(*source, reader.catalog(), name, fingerprints);
  if (const std::string what = changes.describe(reader.catalog().splits.at(name)); !what.empty())
    change_note =
        text(name == "val" ? "the validation" : "the training", " set has changed since the run (", what, ')');
  if (!changes.somewhere.empty()) throw BadInput(change_note, "; put it back as it was");
}

}  // namespace sluice
