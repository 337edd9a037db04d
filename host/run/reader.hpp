// Reads a run folder, whether it is live, killed or finished. It needs no trainer, model, data or config file.
#pragma once

#include "run/attempts.hpp"
#include "run/data_files.hpp"
#include "run/edit_log.hpp"
#include "run/sample_keys.hpp"
#include "run/stored_rows.hpp"

namespace sluice {

/// Each part is read when it is first asked for, and then stays as it was.
class RunReader {
 public:
  /// Refuses a folder that holds no run.
  explicit RunReader(const fs::path& path) : folder_(RunFolder::existing(path)) {}

  const RunFolder& folder() const { return folder_; }
  /// Where a Recorder was given a few indices out of a vast range, those alone are the samples here: they are their
  /// ids, and the rows have their positions. Otherwise all that reads a run would take memory for the whole range.
  const Catalog& catalog() const;
  const StoredRows& rows() const;
  /// The indices that stand behind such positions. Positions of two readers agree only if these do.
  const LoggedIndices& sparse_indices() const {
    catalog();
    return sparse_indices_;
  }
  /// The sum of every edit, whether or not the run has taken it up.
  const Curation& curation(const std::string& split) const;

  std::vector<Attempt> attempts() const { return read_attempts(folder_.attempts()); }
  Fingerprints fingerprints() const;
  const SampleKeys& sample_keys() const;
  /// For the split's samples that have changed in the data itself, the first step with the present ones.
  std::map<int64_t, int64_t> changes_in_data(const std::string& split) const {
    return fingerprints()[catalog().dataset_of(split)].changed_at;
  }
  /// Whether a process is training or recording in it now.
  bool is_live() const {
    const std::optional<bool> is_locked = folder_.is_locked();
    return is_locked ? *is_locked : summary().value("status", "") == "running";
  }
  /// Empty if the run has written none.
  Json summary() const { return fs::exists(folder_.summary()) ? read_stored_json(folder_.summary()) : Json::object(); }

 private:
  void renumber_sparse_splits(Catalog& catalog) const;

  RunFolder folder_;
  mutable std::optional<Catalog> catalog_;
  mutable LoggedIndices sparse_indices_;
  mutable std::optional<StoredRows> rows_;
  mutable std::optional<Curations> curations_;
  mutable std::optional<SampleKeys> sample_keys_;
};

}  // namespace sluice
