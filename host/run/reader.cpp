#include "run/reader.hpp"

namespace sluice {
namespace {

/// Where there are rows for more of the range, it costs little beside them.
bool is_sparse(const std::string& name, const SplitCatalog& split, const StoredRows& rows) {
  constexpr int64_t small_range = 65'536;
  const int64_t recorded = rows.layout("samples/" + name).rows;
  return split.ids.empty() && recorded > 0 && split.count > std::max(small_range, 8 * recorded);
}

/// Those that any row or edit has.
std::vector<int64_t> indices_in_use(const std::string& split, const Catalog& catalog, const StoredRows& rows,
                                    const EditLog& log) {
  std::set<int64_t> indices;
  for (const std::string& table : rows.table_names()) {
    if (!table.ends_with('/' + split) || !rows.has_columns(table, {"index"})) continue;
    rows.scan(table, {"index"}, [&](const Table& chunk) {
      indices.insert(chunk.at("index").values<int64_t>(), chunk.at("index").values<int64_t>() + chunk.rows);
    });
  }
  Editor editor(catalog);
  for (int64_t entry = 1, last = log.count(); entry <= last; ++entry) {
    for (const Edit& edit : log.read(entry)) {
      const std::optional<int64_t> index = editor.find_in(split, edit.sample);
      if (index && catalog.dataset_of(edit.split) == split) indices.insert(*index);
    }
  }
  return {indices.begin(), indices.end()};
}

}  // namespace

const Catalog& RunReader::catalog() const {
  if (catalog_) return *catalog_;
  Catalog stored = read_catalog(folder_.catalog());
  if (stored.is_recorded) {  // only a catalog that is newer than the rows is sure to cover them
    rows_.emplace(folder_);
    stored = read_catalog(folder_.catalog());
    if (stored.input.dtype == 0) renumber_sparse_splits(stored);  // a dataset's copy is read by position
  }
  return catalog_.emplace(std::move(stored));
}

void RunReader::renumber_sparse_splits(Catalog& catalog) const {
  LoggedIndices sparse;
  for (const auto& [name, split] : catalog.splits) {
    if (is_sparse(name, split, *rows_)) sparse[name] = indices_in_use(name, catalog, *rows_, EditLog(folder_));
  }
  for (const auto& [name, indices] : sparse) {
    SplitCatalog& split = catalog.splits[name] = {.count = std::ssize(indices)};
    for (const int64_t index : indices) split.ids.push_back(text(index));
  }
  rows_->renumber(sparse);
  sparse_indices_ = std::move(sparse);
}

const StoredRows& RunReader::rows() const {
  catalog();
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
