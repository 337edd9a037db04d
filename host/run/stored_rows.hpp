// Every committed row of a run, live, killed or finished. docs/signals.md describes the format.
#pragma once

#include "run/folder.hpp"
#include "run/segments.hpp"
#include "tables/rows.hpp"

namespace sluice {

class StoredRows : public Rows {
 public:
  /// A snapshot, which never disturbs the run. The folder's one writer passes `as_writer`, to keep no file open. Where
  /// a segment is damaged, it warns, and that rank's rows end before it.
  explicit StoredRows(const RunFolder& folder, bool as_writer = false);

  std::vector<std::string> table_names() const;
  TableLayout layout(const std::string& table) const override;
  void scan(const std::string& table, const std::vector<std::string>& only, const Visit& visit) const override;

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
  /// For each attempt, how many of its rows count.
  std::vector<int64_t> valid_rows(const std::string& table) const;

  fs::path folder_;
  std::map<int64_t, AttemptRows> attempts_;
  std::vector<fs::path> unusable_;
  bool has_lost_files_ = false;
};

/// For a writer that goes on with the run. It reads every row, so that damage shows now and not when they are merged,
/// and sets aside the segments that cannot be used.
StoredRows whole_rows(const RunFolder& folder);
int64_t count_rows_before(const Rows& rows, const std::string& table, int64_t epoch, int64_t step);

/// Streams every row into signals.h5 and removes the segments. Returns the bytes written. See WithoutRepeats.
int64_t merge_segments(const RunFolder& folder, int64_t attempt, bool without_repeats = false);

}  // namespace sluice
