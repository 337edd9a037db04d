#include "run/stored_rows.hpp"

#include <sys/resource.h>

#include <ranges>

#include "run/attempts.hpp"
#include "run/without_repeats.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

/// One rank's segments, with a chunk of their rows at hand.
struct RankReader {
  SegmentCursor cursor;
  Table chunk;
  int64_t row = 0;

  std::pair<int64_t, int64_t> key(int64_t at) const {
    return {chunk.columns[0].values<int64_t>()[at], chunk.columns[1].values<int64_t>()[at]};
  }
};

/// Interleaves ranks step by step. The first two columns must be the epoch and the step.
void scan_interleaved(std::vector<RankReader> readers, const std::vector<ColumnType>& columns, int64_t wanted,
                      const std::function<void(const Table&)>& visit) {
  constexpr size_t chunk_bytes = size_t{2} << 20U;
  Table merged(columns);
  while (wanted > 0) {
    RankReader* first = nullptr;
    for (RankReader& reader : readers) {
      if (reader.row == reader.chunk.rows) {
        reader.chunk = reader.cursor.next(columns);
        reader.row = 0;
      }
      if (reader.chunk.rows > 0 && (first == nullptr || reader.key(reader.row) < first->key(first->row)))
        first = &reader;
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

/// A segment that has absorbed others comes before them.
std::vector<SegmentName> list_segments(const RunFolder& folder, std::string_view extension) {
  std::vector<SegmentName> names;
  for (const fs::path& file : files_in(folder.segments(), extension)) {
    if (const auto name = SegmentName::parse(extension == ".h5" ? file : file.stem())) names.push_back(*name);
  }
  std::ranges::sort(names, {},
                    [](const SegmentName& n) { return std::tuple(n.attempt, n.rank, n.first_flush, -n.last_flush); });
  return names;
}

void allow_many_open_files() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

constexpr int64_t all_ranks = -1;

int64_t rows_in(const Segments& segments, const std::string& table) {
  TableLayout layout;
  add_layout(layout, segments, table);
  return layout.rows;
}

int64_t rank_of(const Segments& segments) {
  const std::optional<SegmentName> name = SegmentName::parse(segments.front().path());
  return name ? name->rank : all_ranks;
}

/// The first of a rank's rows from that step on.
int64_t first_row_from(int64_t step, const Segments& segments, const std::string& table) {
  const auto is_earlier = [&](int64_t row) {
    SegmentCursor cursor(segments, table, row);
    return cursor.next({{"step", SLUICE_INT64, {}}}, 1).columns[0].values<int64_t>()[0] < step;
  };
  const auto rows = std::views::iota(int64_t{0}, rows_in(segments, table));
  return static_cast<int64_t>(std::ranges::partition_point(rows, is_earlier) - rows.begin());
}

}  // namespace

StoredRows::StoredRows(const RunFolder& folder, bool as_writer) : folder_(folder.path) {
  allow_many_open_files();
  // A live run may replace a segment between our listing it and opening it.
  for (int tries = 1;; ++tries) {
    const std::vector<fs::path> before = files_in(folder.segments(), ".h5");
    try {
      for (const std::string& damage : open(folder, as_writer))
        warn(damage, "; its rows and that rank's later ones are left out");
      return;
    } catch (const Error&) {
      if (tries == 1000 || before == files_in(folder.segments(), ".h5")) throw;
    }
  }
}

std::vector<std::string> StoredRows::open(const RunFolder& folder, bool as_writer) {
  attempts_.clear();
  unusable_.clear();
  // The order matters: segments are removed only after signals.h5 holds them, and written only after their attempt is.
  const std::vector<SegmentName> names = list_segments(folder, ".h5");
  std::set<std::pair<int64_t, int64_t>> broken_ranks;
  for (const SegmentName& name : list_segments(folder, ".damaged")) broken_ranks.emplace(name.attempt, name.rank);
  int64_t merged_up_to = 0;
  if (fs::exists(folder.signals())) {
    TableFile merged(folder.signals(), !as_writer);
    merged_up_to = merged.attempt();
    attempts_[merged_up_to].ranks.emplace_back().push_back(std::move(merged));
  }
  std::vector<std::string> damage;
  SegmentName previous;
  for (const SegmentName& name : names) {
    if (name.attempt <= merged_up_to) continue;
    const fs::path file = folder.segments() / name.file();
    const bool same_rank = name.attempt == previous.attempt && name.rank == previous.rank;
    if (same_rank && name.last_flush <= previous.last_flush) continue;  // absorbed, but not yet removed
    if (name.first_flush != (same_rank ? previous.last_flush + 1 : 0)) {
      if (!broken_ranks.contains({name.attempt, name.rank}))
        throw Error(folder.segments(), ": the segment before ", name.file(), " is missing; restore it from a copy");
      unusable_.push_back(file);
      continue;
    }
    try {
      TableFile segment(file, !as_writer);
      std::vector<Segments>& ranks = attempts_[name.attempt].ranks;
      if (!same_rank) ranks.emplace_back();
      ranks.back().push_back(std::move(segment));
      previous = name;
    } catch (const DamagedFile& error) {
      damage.emplace_back(error.what());
      unusable_.push_back(file);
      broken_ranks.emplace(name.attempt, name.rank);
    }
  }
  has_lost_files_ = !broken_ranks.empty() || fs::exists(set_aside_name(folder.signals()));
  for (const Attempt& attempt : read_attempts(folder.attempts())) {
    if (attempt.ranks > 1) with_several_ranks_.insert(attempt.number);
    if (attempt.number > merged_up_to) attempts_[attempt.number].kept = attempt.kept_rows;
  }
  return damage;
}

std::vector<std::string> StoredRows::table_names() const {
  std::set<std::string> names;
  for (const auto& [number, attempt] : attempts_) {
    for (const Segments& segments : attempt.ranks) {
      for (const TableFile& file : segments) {
        for (const auto& entry : file.tables()) names.insert(entry.first);
      }
    }
  }
  return {names.begin(), names.end()};
}

std::vector<int64_t> StoredRows::valid_rows(const std::string& table) const {
  // An attempt needs no more of the earlier rows than every later one has kept.
  std::vector<int64_t> needed;
  needed.reserve(attempts_.size());
  for (const auto& [number, attempt] : attempts_)
    needed.push_back(attempt.kept.contains(table) ? attempt.kept.at(table) : 0);
  for (int64_t i = std::ssize(needed) - 2; i >= 0; --i) needed[i] = std::min(needed[i], needed[i + 1]);

  std::vector<int64_t> valid;
  for (const auto& [number, attempt] : attempts_) {
    int64_t left = needed[valid.size()];
    for (int64_t& earlier : valid) {
      earlier = std::min(earlier, left);
      left -= earlier;
    }
    if (left > 0 && !has_lost_files_) {
      throw Error(folder_, ": ", left, " committed rows of ", table,
                  " are missing; put back signals.h5 and the segments folder, or make an empty file signals.h5.damaged "
                  "to go on without them");
    }
    TableLayout own;
    for (const Segments& segments : attempt.ranks) add_layout(own, segments, table);
    valid.push_back(left > 0 ? 0 : own.rows);
  }
  return valid;
}

TableLayout StoredRows::layout(const std::string& table) const {
  const std::vector<int64_t> valid = valid_rows(table);
  TableLayout all;
  auto rows = valid.begin();
  for (const auto& [number, attempt] : attempts_) {
    const int64_t total = all.rows + *rows;
    for (const Segments& segments : attempt.ranks) {
      if (*rows > 0) add_layout(all, segments, table);
    }
    all.rows = total;
    ++rows;
  }
  return all;
}

std::vector<ColumnType> StoredRows::columns_for(const std::string& table, const std::vector<std::string>& only) const {
  std::vector<ColumnType> columns{{"epoch", SLUICE_INT64, {}}, {"step", SLUICE_INT64, {}}};
  for (const ColumnType& column : layout(table).columns) {
    const bool wanted = only.empty() || std::ranges::count(only, column.name) > 0;
    if (wanted && column.name != "epoch" && column.name != "step") columns.push_back(column);
  }
  return columns;
}

void StoredRows::scan_attempt(const AttemptRows& attempt, const std::string& table,
                              const std::vector<ColumnType>& columns, int64_t wanted, const Visit& visit) {
  if (attempt.ranks.size() == 1) {
    scan_rows(attempt.ranks[0], table, columns, {0, wanted}, visit);
    return;
  }
  std::vector<RankReader> readers;
  readers.reserve(attempt.ranks.size());
  for (const Segments& segments : attempt.ranks) readers.push_back({SegmentCursor(segments, table), {}});
  scan_interleaved(std::move(readers), columns, wanted, visit);
}

Rows::Visit StoredRows::renumbering(const std::string& table, const Visit& visit) const {
  const auto own = renumbered_.find(table.substr(table.find('/') + 1));
  if (own == renumbered_.end()) return std::cref(visit);
  return [&indices = own->second, &visit](Table chunk) {
    if (const auto column = std::ranges::find(chunk.columns, "index", &Column::name); column != chunk.columns.end()) {
      std::vector<int64_t> places(column->values<int64_t>(), column->values<int64_t>() + chunk.rows);
      for (int64_t& index : places) index = std::ranges::lower_bound(indices, index) - indices.begin();
      column->bytes.clear();
      column->append(places.data(), chunk.rows);
    }
    visit(chunk);
  };
}

void StoredRows::scan(const std::string& table, const std::vector<std::string>& only, const Visit& visit) const {
  const std::vector<ColumnType> columns = columns_for(table, only);
  const std::vector<int64_t> valid = valid_rows(table);
  auto rows = valid.begin();
  for (const auto& [number, attempt] : attempts_)
    scan_attempt(attempt, table, columns, *rows++, renumbering(table, visit));
}

StoredRows whole_rows(const RunFolder& folder) {
  while (true) {
    try {
      StoredRows rows(folder, true);
      for (const fs::path& segment : rows.unusable_segments()) set_aside(segment);
      if (!rows.unusable_segments().empty()) {
        warn("set ", counted(std::ssize(rows.unusable_segments()), "segment"), " aside, as ",
             folder.segments() / "*.damaged");
      }
      for (const std::string& table : rows.table_names()) rows.scan(table, {}, [](const Table& /*chunk*/) {});
      return rows;
    } catch (const DamagedFile& damage) {
      if (damage.path == folder.signals()) {
        throw Error(damage.what(), "; restore it from a copy or, to go on without its rows, rename it to ",
                    set_aside_name(damage.path).filename());
      }
      warn(damage.what(), "; it is set aside as ", set_aside_name(damage.path).filename());
      set_aside(damage.path);
    }
  }
}

int64_t count_rows_before(const Rows& rows, const std::string& table, int64_t epoch, int64_t step) {
  int64_t count = 0;
  rows.scan(table, {"step"}, [&](const Table& chunk) {
    const auto* epochs = chunk.at("epoch").values<int64_t>();
    const auto* steps = chunk.at("step").values<int64_t>();
    for (int64_t i = 0; i < chunk.rows; ++i) count += std::pair(epochs[i], steps[i]) < std::pair(epoch, step) ? 1 : 0;
  });
  return count;
}

int64_t write_tables(const Rows& rows, const std::vector<std::string>& tables, const fs::path& file, int64_t attempt) {
  TableFileWriter writer(file, attempt);
  for (const std::string& table : tables) {
    const TableLayout layout = rows.layout(table);
    if (layout.rows == 0) continue;
    writer.begin_table(table, layout);
    rows.scan(table, {}, [&](const Table& chunk) { writer.append(chunk); });
  }
  return writer.seal();
}

int64_t merge_segments(const RunFolder& folder, int64_t attempt, bool without_repeats) {
  const StoredRows stored(folder, true);
  const WithoutRepeats thinned(stored);
  const Rows& reader = without_repeats ? static_cast<const Rows&>(thinned) : stored;
  const int64_t bytes = write_tables(reader, stored.table_names(), folder.signals(), attempt);
  std::error_code ignored;  // readers pass over segments that signals.h5 holds
  for (const fs::path& segment : files_in(folder.segments(), ".h5")) fs::remove(segment, ignored);
  fs::remove(folder.segments(), ignored);  // unless it holds what was set aside
  return bytes;
}

bool StoredRows::scan_after(RowMark& mark, const std::string& table, const std::vector<std::string>& only,
                            const Visit& visit) const {
  // Each is only ever added to. One without segments is what a resume has kept of several ranks' rows.
  struct Strand {
    const Segments* segments;
    int64_t rows;
  };
  std::map<std::pair<int64_t, int64_t>, Strand> strands;
  const std::vector<int64_t> valid = valid_rows(table);
  auto rows = valid.begin();
  for (const auto& [number, attempt] : attempts_) {
    const int64_t counting = *rows++;
    int64_t written = 0;
    for (const Segments& segments : attempt.ranks) written += rows_in(segments, table);
    if (counting < written && attempt.ranks.size() > 1) {
      strands[{number, all_ranks}] = {nullptr, counting};
      continue;
    }
    for (const Segments& segments : attempt.ranks)
      strands[{number, rank_of(segments)}] = {&segments, std::min(counting, rows_in(segments, table))};
  }

  // Merging leaves the rows of a single rank in their order.
  if (const std::pair merged(mark.last_attempt, all_ranks); strands.contains(merged) && with_several_ranks_.empty()) {
    int64_t read = 0;
    for (const auto& [strand, count] : mark.rows) read += count;
    mark.rows = {{merged, read}};
  }
  for (const auto& [strand, read] : mark.rows) {
    if (read > 0 && (!strands.contains(strand) || read > strands[strand].rows)) return false;
  }
  const std::vector<ColumnType> columns = columns_for(table, only);
  for (const auto& [key, strand] : strands) {
    const int64_t read = std::exchange(mark.rows[key], strand.rows);
    if (strand.segments != nullptr) {
      scan_rows(*strand.segments, table, columns, {read, strand.rows}, renumbering(table, visit));
    } else if (read == 0) {
      scan_attempt(attempts_.at(key.first), table, columns, strand.rows, renumbering(table, visit));
    }
  }
  mark.last_attempt = attempts_.empty() ? 0 : attempts_.rbegin()->first;
  return true;
}

void StoredRows::scan_step(int64_t step, const std::string& table, const std::vector<std::string>& only,
                           const Visit& visit) const {
  const std::vector<ColumnType> columns = columns_for(table, only);
  // A step that was trained again counts in its last attempt.
  for (const auto& [number, attempt] : attempts_ | std::views::reverse) {
    bool has_it = false;
    for (const Segments& segments : attempt.ranks) {
      const std::pair range(first_row_from(step, segments, table), first_row_from(step + 1, segments, table));
      scan_rows(segments, table, columns, range, renumbering(table, visit));
      has_it |= range.first < range.second;
    }
    if (has_it) return;
  }
}

}  // namespace sluice
