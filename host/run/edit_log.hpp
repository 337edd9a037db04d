// The run's log of edits, and the steps at which they took effect.
#pragma once

#include "run/edits.hpp"
#include "run/folder.hpp"

namespace sluice {

/// Entries are numbered files, from 1, that never change. Anyone may append one; only the run's writer records moments.
class EditLog {
 public:
  /// To the number of entries in effect from that moment on.
  using Moments = std::map<Moment, int64_t>;

  explicit EditLog(const RunFolder& folder) : folder_(folder.edits()) {}

  /// Refuses a log from which an entry has gone.
  int64_t count() const;
  /// The same for polling, without that check. `known` entries are taken to exist.
  int64_t count(int64_t known) const;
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
  fs::path file(int64_t entry) const;
  fs::path folder_;
};

/// The edits in a CSV file or in another run's log, checked against `catalog`.
std::vector<Edit> import_edits(const fs::path& source, const Catalog& catalog);

}  // namespace sluice
