// A lane is what one rank wrote in one attempt: a row of segments.
#pragma once

#include "store/table_file.hpp"

namespace sluice {

/// A segment's file name says which flushes of which lane it holds.
struct SegmentName {
  int64_t attempt = 0;
  int64_t rank = 0;
  int64_t first_flush = 0;
  int64_t last_flush = 0;

  std::string file() const;
  static std::optional<SegmentName> parse(const fs::path& file);
};

using Lane = std::vector<TableFile>;

/// Adds the lane's rows and columns of `table` to `layout`.
void add_layout(TableLayout& layout, const Lane& lane, const std::string& table);

/// Reads one table of a lane from front to back.
class LaneCursor {
 public:
  LaneCursor(const Lane& lane, std::string table) : lane_(&lane), table_(std::move(table)) {}
  /// A few megabytes of rows at most, and no more than `most`. Empty at the end.
  Table next(const std::vector<ColumnType>& columns, int64_t most = INT64_MAX);

 private:
  const Lane* lane_;
  std::string table_;
  size_t file_ = 0;
  int64_t row_ = 0;
};

}  // namespace sluice
