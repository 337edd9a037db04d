#include "data/first_release.hpp"

#include "data/arena.hpp"
#include "files/digest.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

/// Of every class label, or of some of a regression's.
uint64_t first_labels_hash(const Source& source) {
  constexpr int64_t probes = 64;
  const sluice_dataset_info& info = source.info();
  if (info.labels != nullptr)
    return hash_of({reinterpret_cast<const char*>(info.labels), info.count * sizeof(int64_t)});
  uint64_t hash = 0;
  Arena arena;
  for (int64_t i = 0; info.task == SLUICE_REGRESSION && !source.is_stream() && i < probes; ++i) {
    sluice_sample sample = arena.fresh_sample(info.count * i / probes);
    if (guard([&] { source.read_raw(sample); }) == SLUICE_OK)
      hash = hash_of({static_cast<const char*>(sample.target.data), bytes_of(sample.target)}, hash);
  }
  return hash;
}

}  // namespace

DataChanges find_changes(const Source& source, const Catalog& catalog, const std::string& dataset,
                         Fingerprints& fingerprints) {
  if (source.stands_in()) return {};
  if (fingerprints.contains(dataset)) return update_fingerprint(fingerprints[dataset], source);
  const SplitCatalog& begun = catalog.splits.at(dataset);
  fingerprints[dataset] = take_fingerprint(source, begun.count);
  DataChanges changes{.added = source.added()};
  for (int64_t index = 0; index < begun.count; ++index) {
    if (source.position_of(index) < 0) changes.gone.push_back(index);
  }
  if (catalog.data_rules != 0) {
    changes.somewhere = "the run's fingerprint.safetensors has gone, so nothing can be compared";
  } else if (changes.gone.empty() && changes.added.count == 0 && first_labels_hash(source) != begun.labels_hash) {
    changes.somewhere = "its labels, or their order";
  }
  return changes;
}

bool fits_as_it_did(const PluginChoice& training, const sluice_run& run, const Catalog& catalog) {
  if (catalog.fitted.empty()) return true;
  const Quiet no_repeated_warnings;
  Source source(training, run);
  source.align_with(catalog.train());
  source.fit(catalog.train());
  return source.instance().save() == catalog.fitted;
}

}  // namespace sluice
