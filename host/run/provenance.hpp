// provenance.json: what a run knew of its data beyond the fingerprint, and where the run was made.
#pragma once

#include "data/source.hpp"
#include "files/json.hpp"
#include "run/folder.hpp"

namespace sluice {

struct Provenance {
  struct Dataset {
    uint64_t files = 0;                 ///< see hash_of_named_files
    std::map<int64_t, uint64_t> shown;  ///< by index, digests of the fields of some samples
  };

  std::map<std::string, Dataset> datasets;
  uint64_t seal = 0;  ///< see seal_of
};

/// Of the files that a dataset's options name, such as a table. 0 if they name none.
uint64_t hash_of_named_files(const PluginChoice& dataset);
uint64_t hash_of_fields(const Fields& fields);
Provenance::Dataset trace_dataset(const PluginChoice& choice, const Source& source, int64_t count);

/// Ties a config's datasets to the lock file's inode and change time, which no copy or archive keeps and nobody can
/// foresee. So a stored seal matches only where this user trained the run. 0 for another user's folder.
uint64_t seal_of(const RunFolder& folder, const Json& config);

void write_provenance(const RunFolder& folder, const Provenance& provenance);
/// Empty for a run that was recorded, or last trained by 1.1.
Provenance read_provenance(const RunFolder& folder);

}  // namespace sluice
