// What a command may take from the data that a run's config names. Whoever made the folder chose those paths and wrote
// the digests too, but can have written the right digest only of what they already had. docs/signals.md has the rules.
#pragma once

#include "config/config.hpp"
#include "run/reader.hpp"

namespace sluice {

/// Whether this user trained the run in this very folder, on the datasets that its config still names.
bool is_own_run(const RunReader& run);

class Clearance {
 public:
  /// Compares `source` with the run's fingerprint of `dataset`. It must outlive this.
  Clearance(const RunReader& run, const Config& config, const std::string& dataset, const Source& source);

  const DataChanges& changes() const { return changes_; }
  /// The run's, with that of this dataset brought up to date.
  const Fingerprints& fingerprints() const { return fingerprints_; }
  /// The changes in words, or "". They name no sample that may not be shown.
  const std::string& what_has_changed() const { return what_has_changed_; }

  /// Whether it may be compared with others, or given to the model.
  bool may_use(int64_t index) const { return has_known_labels_ || may_show(index); }
  bool may_show(int64_t index) const { return is_cleared_whole_ || is_proven_[index]; }
  /// Of a sample that may be shown, takes out the fields that may not. Returns whether there were any.
  bool withhold(int64_t index, Fields& fields) const;

  /// These two refuse data of which a part is not cleared.
  void require_to_use_all() const;
  void require_to_copy() const;

 private:
  bool is_mostly_unchanged() const;
  [[noreturn]] void refuse() const;

  const Source& source_;
  const SplitCatalog& listed_;
  Provenance::Dataset stored_;
  Fingerprints fingerprints_;
  DataChanges changes_;
  std::string what_has_changed_;
  std::vector<bool> is_proven_;  ///< by index: the run has the digests of its input and of its label
  bool has_same_files_ = false;
  bool is_cleared_whole_ = false;
  bool has_known_labels_ = false;  ///< all that a run of 1.0 can prove
};

}  // namespace sluice
