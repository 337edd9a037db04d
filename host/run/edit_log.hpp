// The run's log of edits, and the steps at which they took effect.
#pragma once

#include "run/edits.hpp"
#include "run/folder.hpp"
#include "run/numbered_files.hpp"

namespace sluice {

/// Anyone may append an entry; only the run's writer records moments.
class EditLog {
 public:
  /// To the number of entries in effect from that moment on.
  using Moments = std::map<Moment, int64_t>;

  explicit EditLog(const RunFolder& folder) : files_{folder.edits()} {}

  /// Refuses a log from which an entry has gone.
  int64_t count() const;
  /// The same for polling, without that check. `known` entries are taken to exist.
  int64_t count(int64_t known) const { return files_.count(known); }
  /// Returns the new entry's number.
  int64_t append(const std::vector<Edit>& edits) const;
  std::vector<Edit> read(int64_t entry) const;
  /// Applies the entries after `from`, up to `to`.
  void apply(int64_t from, int64_t to, const Catalog& catalog, Curations& curations) const;
  /// Whether the later entries change what is trained or validated on, which keeping a sample does not.
  bool alters_data_after(int64_t entry, const Catalog& catalog) const;

  Moments moments() const;
  void record(const Moments& moments) const;

 private:
  NumberedFiles files_;
};

/// For an Editor, which reads cells as CSV has them, where an apostrophe may be there only to defuse a formula.
Edit as_cells(Edit exact);

/// Nothing for an entry that no run has taken up.
std::optional<Moment> first_moment_with(int64_t entry, const EditLog::Moments& moments);

}  // namespace sluice
