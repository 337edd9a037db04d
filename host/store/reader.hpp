// Every committed row of a run, live, killed or finished. docs/signals.md describes the format.
#pragma once

#include <functional>

#include "files/run_folder.hpp"
#include "store/lane.hpp"

namespace sluice {

class StoreReader {
 public:
  /// A snapshot, which never disturbs the run. The folder's one writer passes `as_writer`, to keep no file open.
  explicit StoreReader(const RunFolder& folder, bool as_writer = false);

  std::vector<std::string> table_names() const;
  TableLayout layout(const std::string& table) const;
  /// Passes the rows to `visit` in chunks, ordered by epoch, step and rank. Reads all columns unless some are named.
  void scan(const std::string& table, const std::function<void(const Table&)>& visit,
            const std::vector<std::string>& only = {}) const;

 private:
  struct Attempt {
    std::vector<Lane> lanes;
    RowCounts kept;  ///< how many earlier rows it continued from; those after them were trained again
  };
  void open(const RunFolder& folder, bool as_writer);
  /// For each attempt, how many of its rows count.
  std::vector<int64_t> valid_rows(const std::string& table) const;

  fs::path folder_;
  std::map<int64_t, Attempt> attempts_;
};

/// Streams every row into signals.h5 and removes the segments. Returns the bytes written.
int64_t merge_segments(const RunFolder& folder, int64_t attempt);

}  // namespace sluice
