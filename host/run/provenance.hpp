// provenance.json: what a run knew of its data beyond the fingerprint, and where the run was made.
#pragma once

#include "data/source.hpp"
#include "files/json.hpp"
#include "run/folder.hpp"

namespace sluice {

struct Provenance {
  /// Digests of all that a table's row holds beside its label, inputs or not. 0 is not known.
  struct Row {
    uint32_t cells = 0;
    uint32_t unnumbered = 0;  ///< without any column that counts the rows
    auto operator<=>(const Row& other) const = default;
  };
  struct Dataset {
    uint64_t files = 0;                 ///< see hash_of_named_files
    std::map<int64_t, uint64_t> shown;  ///< by index, digests of the fields of some samples
    std::vector<Row> rows;              ///< empty unless it is a table
  };

  std::map<std::string, Dataset> datasets;
  uint64_t seal = 0;  ///< see seal_of
};

/// Of the files that a dataset's options name, such as a table. 0 if they name none.
uint64_t hash_of_named_files(const PluginChoice& dataset);
uint64_t hash_of_fields(const Fields& fields);
/// A large table gets `rows` only `at_any_cost`, as it must be read again for them.
Provenance::Dataset trace_dataset(const PluginChoice& choice, const Source& source, int64_t count, bool at_any_cost);

/// Ties a config's datasets to the lock file's inode and change time, which no copy or archive keeps and nobody can
/// foresee. So a stored seal matches only where this user trained the run. 0 for another user's folder.
uint64_t seal_of(const RunFolder& folder, const Json& config);

void write_provenance(const RunFolder& folder, const Provenance& provenance);
/// Empty for a run that was recorded, or last trained by 1.1.
Provenance read_provenance(const RunFolder& folder);

}  // namespace sluice
