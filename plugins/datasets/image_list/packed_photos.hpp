// Photos that lie in a column of a Parquet or Arrow table.
#pragma once

#include "shards/read_ahead.hpp"
#include "tables/sheet.hpp"

namespace image_list {

class PackedPhotos {
 public:
  /// `folder` is for a cell that has only a file's name.
  PackedPhotos(const tables::Sheet& sheet, const std::string& column, std::filesystem::path folder);

  const std::vector<int64_t>& block_starts() const { return starts_; }
  int64_t blocks_in_memory() const { return cells_.blocks_in_memory(); }
  void expect(std::span<const int64_t> rows) { cells_.expect(rows); }

  /// The photo's file. [any thread]
  std::string contents(int64_t row) const { return file_in(cells_.read(row)); }
  /// Those of a few photos, from all over the table.
  std::vector<std::string> examples() const;

 private:
  void load(int64_t block, int64_t most, const shards::ReadAhead::Take& take) const;
  std::string file_in(std::string cell) const;

  const tables::ArrowTable& table_;
  size_t column_;
  std::filesystem::path folder_;
  std::vector<int64_t> starts_;
  shards::ReadAhead cells_;
};

/// The cells of a column that have only a file's name: each one's row, and that name.
std::vector<std::pair<int64_t, std::string>> named_photos(const tables::Sheet& sheet, const std::string& column);

}  // namespace image_list
