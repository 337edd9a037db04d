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

const Curation& RunReader::curation(const std::string& split) const {
  if (!curations_) {
    const EditLog log(folder_);
    log.apply(0, log.count(), catalog(), curations_.emplace());
  }
  return (*curations_)[split];
}

}  // namespace sluice
