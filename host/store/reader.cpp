#include "store/reader.hpp"

#include <sys/resource.h>

#include <set>

#include "files/json.hpp"

namespace sluice {
namespace {

/// A lane with a chunk of its rows at hand.
struct Head {
  LaneCursor cursor;
  Table chunk;
  int64_t row = 0;

  std::pair<int64_t, int64_t> key(int64_t at) const {
    return {chunk.columns[0].values<int64_t>()[at], chunk.columns[1].values<int64_t>()[at]};
  }
};

/// Interleaves ranks step by step. The first two columns must be the epoch and the step.
void scan_interleaved(std::vector<Head> heads, const std::vector<ColumnType>& columns, int64_t wanted,
                      const std::function<void(const Table&)>& visit) {
  constexpr size_t chunk_bytes = size_t{2} << 20U;
  Table merged(columns);
  while (wanted > 0) {
    Head* first = nullptr;
    for (Head& head : heads) {
      if (head.row == head.chunk.rows) std::tie(head.chunk, head.row) = std::pair(head.cursor.next(columns), 0);
      if (head.chunk.rows > 0 && (first == nullptr || head.key(head.row) < first->key(first->row))) first = &head;
    }
    if (first == nullptr) throw Error("the segments ended early");
    int64_t count = 1;
    while (count < std::min(wanted, first->chunk.rows - first->row) &&
           first->key(first->row + count) == first->key(first->row))
      ++count;
    for (size_t i = 0; i < columns.size(); ++i) {
      merged.columns[i].append(first->chunk.columns[i].bytes.data() + (first->row * columns[i].row_bytes()), count);
    }
    merged.rows += count;
    first->row += count;
    wanted -= count;
    if (wanted == 0 || merged.bytes() > chunk_bytes) visit(std::exchange(merged, Table(columns)));
  }
}

void allow_many_open_files() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

StoreReader::StoreReader(const RunFolder& folder, bool as_writer) : folder_(folder.path) {
  allow_many_open_files();
  // A live run may replace a segment between our listing it and opening it.
  for (int tries = 1;; ++tries) {
    const std::vector<fs::path> before = files_in(folder.segments(), ".h5");
    try {
      open(folder, as_writer);
      return;
    } catch (const Error&) {
      if (tries == 1000 || before == files_in(folder.segments(), ".h5")) throw;
    }
  }
}

void StoreReader::open(const RunFolder& folder, bool as_writer) {
  attempts_.clear();
  // The order matters: segments are removed only after signals.h5 holds them, and written only after their attempt is.
  std::vector<SegmentName> names;
  for (const fs::path& file : files_in(folder.segments(), ".h5")) {
    if (const auto name = SegmentName::parse(file)) names.push_back(*name);
  }
  int64_t merged_up_to = 0;
  if (fs::exists(folder.signals())) {
    TableFile merged(folder.signals(), !as_writer);
    merged_up_to = merged.attempt();
    attempts_[merged_up_to].lanes.emplace_back().push_back(std::move(merged));
  }
  std::ranges::sort(names, {},
                    [](const SegmentName& n) { return std::tuple(n.attempt, n.rank, n.first_flush, -n.last_flush); });
  SegmentName previous;
  for (const SegmentName& name : names) {
    if (name.attempt <= merged_up_to) continue;
    const bool same_lane = name.attempt == previous.attempt && name.rank == previous.rank;
    if (same_lane && name.last_flush <= previous.last_flush) continue;  // absorbed, but not yet removed
    if (name.first_flush != (same_lane ? previous.last_flush + 1 : 0)) {
      throw Error(folder.segments(), ": the segment before ", name.file(), " is missing; restore it from a copy");
    }
    std::vector<Lane>& lanes = attempts_[name.attempt].lanes;
    (same_lane ? lanes.back() : lanes.emplace_back()).emplace_back(folder.segments() / name.file(), !as_writer);
    previous = name;
  }
  const Json log = read_stored_json(folder.attempts());
  for (const Json& attempt : log.at("attempts")) {
    if (attempt.at("attempt") > merged_up_to) attempt.at("kept_rows").get_to(attempts_[attempt["attempt"]].kept);
  }
}

std::vector<std::string> StoreReader::table_names() const {
  std::set<std::string> names;
  for (const auto& [number, attempt] : attempts_) {
    for (const Lane& lane : attempt.lanes) {
      for (const TableFile& file : lane) {
        for (const auto& entry : file.tables()) names.insert(entry.first);
      }
    }
  }
  return {names.begin(), names.end()};
}

std::vector<int64_t> StoreReader::valid_rows(const std::string& table) const {
  std::vector<int64_t> valid;
  for (const auto& [number, attempt] : attempts_) {
    int64_t left = attempt.kept.contains(table) ? attempt.kept.at(table) : 0;
    for (int64_t& earlier : valid) {
      earlier = std::min(earlier, left);
      left -= earlier;
    }
    if (left > 0) {
      throw Error(folder_, ": ", left, " committed rows of ", table,
                  " are missing; put back signals.h5 and the segments folder");
    }
    TableLayout own;
    for (const Lane& lane : attempt.lanes) add_layout(own, lane, table);
    valid.push_back(own.rows);
  }
  return valid;
}

TableLayout StoreReader::layout(const std::string& table) const {
  const std::vector<int64_t> valid = valid_rows(table);
  TableLayout all;
  auto rows = valid.begin();
  for (const auto& [number, attempt] : attempts_) {
    const int64_t total = all.rows + *rows;
    for (const Lane& lane : attempt.lanes) {
      if (*rows > 0) add_layout(all, lane, table);
    }
    all.rows = total;
    ++rows;
  }
  return all;
}

void StoreReader::scan(const std::string& table, const std::function<void(const Table&)>& visit,
                       const std::vector<std::string>& only) const {
  std::vector<ColumnType> columns{{"epoch", SLUICE_INT64, {}}, {"step", SLUICE_INT64, {}}};
  for (const ColumnType& column : layout(table).columns) {
    const bool wanted = only.empty() || std::ranges::count(only, column.name) > 0;
    if (wanted && column.name != "epoch" && column.name != "step") columns.push_back(column);
  }
  const std::vector<int64_t> valid = valid_rows(table);
  auto rows = valid.begin();
  for (const auto& [number, attempt] : attempts_) {
    std::vector<Head> heads;
    heads.reserve(attempt.lanes.size());
    for (const Lane& lane : attempt.lanes) heads.push_back({LaneCursor(lane, table), {}});
    int64_t wanted = *rows++;
    if (heads.size() > 1) {
      scan_interleaved(std::move(heads), columns, wanted, visit);
      continue;
    }
    while (wanted > 0) {
      const Table chunk = heads[0].cursor.next(columns, wanted);
      wanted -= chunk.rows;
      visit(chunk);
    }
  }
}

int64_t merge_segments(const RunFolder& folder, int64_t attempt) {
  const StoreReader reader(folder, true);
  TableFileWriter writer(folder.signals(), attempt);
  for (const std::string& table : reader.table_names()) {
    const TableLayout layout = reader.layout(table);
    if (layout.rows == 0) continue;
    writer.begin_table(table, layout);
    reader.scan(table, [&](const Table& chunk) { writer.append(chunk); });
  }
  const int64_t bytes = writer.seal();
  std::error_code ignored;  // readers pass over segments that signals.h5 holds
  fs::remove_all(folder.segments(), ignored);
  return bytes;
}

}  // namespace sluice
