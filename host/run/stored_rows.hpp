// Every committed row of a run, live, killed or finished. docs/signals.md describes the format.
#pragma once

#include <set>

#include "run/folder.hpp"
#include "run/segments.hpp"
#include "tables/rows.hpp"

namespace sluice {

/// How far a reader has come in one table of a run that grows.
struct RowMark {
  std::map<std::pair<int64_t, int64_t>, int64_t> rows;  ///< by attempt and rank, which is -1 for all of them in order
  int64_t last_attempt = 0;
};

/// By split, ascending.
using LoggedIndices = std::map<std::string, std::vector<int64_t>>;

class StoredRows : public Rows {
 public:
  /// A snapshot, which never disturbs the run. The folder's one writer passes `as_writer`, to keep no file open. Where
  /// a segment is damaged, it warns, and that rank's rows end before it.
  explicit StoredRows(const RunFolder& folder, bool as_writer = false);

  std::vector<std::string> table_names() const;
  TableLayout layout(const std::string& table) const override;
  void scan(const std::string& table, const std::vector<std::string>& only, const Visit& visit) const override;

  /// Like scan, but only the rows after `mark`, which it moves on. Several ranks' rows may come one rank after another.
  /// It reads nothing and returns false if rows before the mark have been replaced.
  bool scan_after(RowMark& mark, const std::string& table, const std::vector<std::string>& only,
                  const Visit& visit) const;
  /// Like scan, but only the rows of one step, which it finds without reading the others.
  void scan_step(int64_t step, const std::string& table, const std::vector<std::string>& only,
                 const Visit& visit) const;

  /// From now on, the column `index` of those splits has an index's place in their list, which must hold them all.
  void renumber(LoggedIndices indices) { renumbered_ = std::move(indices); }

  /// The damaged segments, and those that come after them.
  const std::vector<fs::path>& unusable_segments() const { return unusable_; }
  /// Whether any file of rows is damaged, or has been set aside as such.
  bool has_lost_files() const { return has_lost_files_; }

 private:
  struct AttemptRows {
    std::vector<Segments> ranks;
    RowCounts kept;  ///< see Attempt::kept_rows
  };
  /// Returns what it found damaged.
  std::vector<std::string> open(const RunFolder& folder, bool as_writer);
  std::vector<ColumnType> columns_for(const std::string& table, const std::vector<std::string>& only) const;
  /// The first `wanted` rows of an attempt.
  static void scan_attempt(const AttemptRows& attempt, const std::string& table, const std::vector<ColumnType>& columns,
                           int64_t wanted, const Visit& visit);
  /// Passes chunks on to `visit`, which must outlive it.
  Visit renumbering(const std::string& table, const Visit& visit) const;
  /// For each attempt, how many of its rows count.
  std::vector<int64_t> valid_rows(const std::string& table) const;

  fs::path folder_;
  std::map<int64_t, AttemptRows> attempts_;
  std::set<int64_t> with_several_ranks_;  ///< attempts, merged or not
  std::vector<fs::path> unusable_;
  bool has_lost_files_ = false;
  LoggedIndices renumbered_;
};

/// For a writer that goes on with the run. It reads every row, so that damage shows now and not when they are merged,
/// and sets aside the segments that cannot be used.
StoredRows whole_rows(const RunFolder& folder);
int64_t count_rows_before(const Rows& rows, const std::string& table, int64_t epoch, int64_t step);

/// Streams them into a file like signals.h5, which holds rows up to `attempt`. Returns the bytes written.
int64_t write_tables(const Rows& rows, const std::vector<std::string>& tables, const fs::path& file, int64_t attempt);
/// Streams every row into signals.h5 and removes the segments. Returns the bytes written. See WithoutRepeats.
int64_t merge_segments(const RunFolder& folder, int64_t attempt, bool without_repeats = false);

}  // namespace sluice
