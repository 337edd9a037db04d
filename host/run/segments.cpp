#include "run/segments.hpp"

#include <algorithm>

#include "terminal/messages.hpp"

namespace sluice {

std::string SegmentName::file() const {
  return text(padded(attempt, 4), '-', padded(rank, 4), '-', padded(first_flush, 8), '-', padded(last_flush, 8), ".h5");
}

std::optional<SegmentName> SegmentName::parse(const fs::path& file) {
  const std::string whole = file.filename();
  SegmentName name;
  const char* at = whole.data();
  const char* const end = at + whole.size();
  for (int64_t* field : {&name.attempt, &name.rank, &name.first_flush, &name.last_flush}) {
    at = std::min(end, std::from_chars(at, end, *field).ptr + 1);
  }
  return name.file() == whole ? std::optional(name) : std::nullopt;
}

void add_layout(TableLayout& layout, const Segments& segments, const std::string& table) {
  for (const TableFile& file : segments) {
    if (!file.tables().contains(table)) continue;
    layout.rows += file.tables().at(table).rows;
    add_columns(layout.columns, file.tables().at(table).columns);
  }
}

void scan_rows(const Segments& segments, const std::string& table, const std::vector<ColumnType>& columns,
               std::pair<int64_t, int64_t> range, const std::function<void(const Table&)>& visit) {
  SegmentCursor cursor(segments, table, range.first);
  for (int64_t wanted = range.second - range.first; wanted > 0;) {
    const Table chunk = cursor.next(columns, wanted);
    if (chunk.rows == 0) throw Error("the segments ended early");
    wanted -= chunk.rows;
    visit(chunk);
  }
}

Table SegmentCursor::next(const std::vector<ColumnType>& columns, int64_t most) {
  constexpr size_t chunk_bytes = size_t{2} << 20U;
  size_t row_bytes = 1;
  for (const ColumnType& column : columns) row_bytes += column.row_bytes();
  Table chunk(columns);
  for (; file_ < segments_->size(); ++file_) {
    const TableFile& file = (*segments_)[file_];
    const int64_t own = file.tables().contains(table_) ? file.tables().at(table_).rows : 0;
    const int64_t left = own - row_;
    if (left <= 0) {
      row_ -= own;
      continue;
    }
    // HDF5 decodes a stored chunk twice if two pieces share it. So a usual flush is one piece, and others end with one.
    const auto usual = static_cast<int64_t>(chunk_bytes / row_bytes) + 1;
    const int64_t stored = std::max<int64_t>(file.chunk_rows(table_), 1);
    const int64_t to_an_end = stored - (row_ % stored) + (std::max<int64_t>(usual - stored, 0) / stored * stored);
    file.read(table_, row_,
              std::min(most, left <= 3 * usual        ? left
                             : to_an_end <= 3 * usual ? to_an_end
                                                      : usual),
              chunk);
    row_ += chunk.rows;
    break;
  }
  return chunk;
}

}  // namespace sluice
