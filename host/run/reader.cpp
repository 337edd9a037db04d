#include "run/reader.hpp"

namespace sluice {

const Catalog& RunReader::catalog() const {
  if (catalog_) return *catalog_;
  catalog_ = read_catalog(folder_.catalog());
  if (catalog_->is_recorded) {  // only a catalog that is newer than the rows is sure to cover them
    rows();
    catalog_ = read_catalog(folder_.catalog());
  }
  return *catalog_;
}

const StoredRows& RunReader::rows() const {
  if (!rows_) rows_.emplace(folder_);
  return *rows_;
}

Fingerprints RunReader::fingerprints() const {
  Fingerprints stored = read_fingerprints(folder_.fingerprint());
  for (const auto& [dataset, own] : stored) {
    if (!catalog().splits.contains(dataset) || std::ssize(own.samples) != catalog().splits.at(dataset).count)
      refuse_damaged(folder_.fingerprint());
  }
  return stored;
}

const SampleKeys& RunReader::sample_keys() const {
  if (!sample_keys_) sample_keys_.emplace(catalog(), fingerprints(), read_provenance(folder_));
  return *sample_keys_;
}

const Curation& RunReader::curation(const std::string& split) const {
  if (!curations_) {
    const EditLog log(folder_);
    log.apply(0, log.count(), catalog(), curations_.emplace());
  }
  return (*curations_)[split];
}

}  // namespace sluice
