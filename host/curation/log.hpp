// The run's log of edits, and the steps at which they took effect.
#pragma once

#include "curation/edits.hpp"

namespace sluice {

/// Entries are numbered files, from 1, that never change. Anyone may append one; only the trainer records steps.
class EditLog {
 public:
  explicit EditLog(const RunFolder& folder) : folder_(folder.edits()) {}

  int64_t count() const;
  /// Returns the new entry's number.
  int64_t append(const std::vector<Edit>& edits) const;
  std::vector<Edit> read(int64_t entry) const;
  /// Applies the entries after `from`, up to `to`.
  void apply(int64_t from, int64_t to, const Catalog& catalog, Curation& curation) const;

  /// The sum of every entry, whether or not a run has taken it up.
  Curation all(const Catalog& catalog) const;

  /// Step, to the number of entries in effect from that step on.
  using Steps = std::map<int64_t, int64_t>;
  Steps steps() const;
  void record(const Steps& steps) const;

 private:
  fs::path file(int64_t entry) const { return folder_ / (padded(entry, 6) + ".json"); }
  fs::path folder_;
};

/// The edits in a CSV file or in another run's log, checked against `catalog`.
std::vector<Edit> import_edits(const fs::path& source, const Catalog& catalog);

}  // namespace sluice
