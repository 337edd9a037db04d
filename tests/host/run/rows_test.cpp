#include <bit>
#include <fstream>
#include <numeric>

#include "run/attempts.hpp"
#include "run/segment_writer.hpp"
#include "run/stored_rows.hpp"
#include "support.hpp"
#include "training/session.hpp"

namespace sluice {
namespace {

/// A writer behind a real flush seam, in a run folder of its own.
class Store {
 public:
  explicit Store(const Json& optimizations)
      : session_(config_of({{"model", "mlp"}, {"data", {{"train", "synthetic"}}}, {"optimizations", optimizations}}),
                 Placement()) {
    make_folder(folder.segments());
    write_attempts(folder.attempts(), {Attempt()});
  }

  /// Commits rows whose columns all count up, and returns the bytes that this wrote.
  int64_t flush(int64_t count, const std::vector<const char*>& columns = {"epoch", "step"}) {
    std::vector<int64_t> numbers(count);
    std::iota(numbers.begin(), numbers.end(), std::exchange(rows_, rows_ + count));
    Table table;
    table.rows = count;
    for (const char* name : columns) {
      table.columns.push_back({{name, SLUICE_INT64, {}}, {}});
      table.columns.back().append(numbers.data(), count);
    }
    const int64_t before = writer_.drain().bytes;
    writer_.push({{"samples/train", table}});
    return writer_.drain().bytes - before;
  }

  static std::vector<int64_t> read(const StoredRows& reader, const char* column) {
    std::vector<int64_t> all;
    reader.scan("samples/train", {}, [&](const Table& chunk) {
      all.insert(all.end(), chunk.at(column).values<int64_t>(), chunk.at(column).values<int64_t>() + chunk.rows);
    });
    return all;
  }

  ScratchFolder scratch;
  RunFolder folder{scratch.path()};

 private:
  Session session_;
  SegmentWriter writer_{folder.segments(), 1, 0, session_.seams.flush};
  int64_t rows_ = 0;
};

std::vector<int64_t> counting_to(int64_t count) {
  std::vector<int64_t> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

TEST(run, an_appending_flush_writes_the_same_bytes_however_much_is_stored) {
  Store store({"append_only_flush"});
  const int64_t first = store.flush(1000);
  store.flush(500000);
  EXPECT_EQ(store.flush(1000), first);
}

TEST(run, the_default_flush_keeps_log_n_files_and_writes_each_row_at_most_log_n_times) {
  Store store(Json::array());
  const int64_t one = store.flush(1000);
  int64_t total = one;
  for (unsigned flushes = 2; flushes <= 128; ++flushes) {
    total += store.flush(1000);
    ASSERT_EQ(files_in(store.folder.segments(), ".h5").size(), static_cast<size_t>(std::popcount(flushes)));
  }
  EXPECT_LE(total, 5 * (128 * one));
  EXPECT_EQ(Store::read(StoredRows(store.folder), "step"), counting_to(128000));
}

TEST(run, a_scan_reads_each_stored_chunk_once) {
  const auto bytes_read = [] {
    std::string name;
    int64_t bytes = 0;
    std::ifstream("/proc/self/io") >> name >> bytes;
    return bytes;
  };
  Store store({"append_only_flush"});
  const int64_t stored = store.flush(200000, {"epoch", "step", "a", "b", "c", "d", "e", "f", "g", "h"});
  const StoredRows reader(store.folder);
  const int64_t before = bytes_read();
  EXPECT_EQ(Store::read(reader, "h"), counting_to(200000));
  EXPECT_LT(bytes_read() - before, stored * 21 / 20);
}

TEST(run, a_new_column_needs_no_rewrite_and_is_missing_in_earlier_rows) {
  Store store({"append_only_flush"});
  const int64_t large = store.flush(100000);
  EXPECT_LT(store.flush(2, {"epoch", "step", "late"}), large / 100);
  const std::vector<int64_t> late = Store::read(StoredRows(store.folder), "late");
  EXPECT_EQ(std::ranges::count(late, missing<int64_t>), 100000);
  EXPECT_EQ(late.back(), 100001);
}

TEST(run, segments_stay_few_and_no_row_is_written_more_than_four_times) {
  Store store(Json::parse(R"([{"plugin": "append_only_flush", "fan_in": 4}])"));
  const int64_t one = store.flush(1000);
  int64_t total = one;
  for (int flush = 1; flush < 200; ++flush) {
    total += store.flush(1000);
    ASSERT_LE(files_in(store.folder.segments(), ".h5").size(), 12U);
  }
  EXPECT_LE(total, 4 * 200 * one);
  EXPECT_EQ(Store::read(StoredRows(store.folder), "step"), counting_to(200000));
}

TEST(run, a_reader_keeps_its_rows_while_the_writer_replaces_and_merges_them) {
  Store store(Json::array());
  store.flush(10);
  const StoredRows early(store.folder);
  store.flush(5);
  merge_segments(store.folder, 1);
  EXPECT_EQ(Store::read(early, "step"), counting_to(10));
  EXPECT_EQ(Store::read(StoredRows(store.folder), "step"), counting_to(15));
}

TEST(run, a_missing_segment_is_an_error_and_not_a_gap) {
  Store store({"append_only_flush"});
  for (int flush = 0; flush < 3; ++flush) store.flush(10);
  fs::remove(files_in(store.folder.segments(), ".h5").at(1));
  EXPECT_SAYS(Store::read(StoredRows(store.folder), "step"), "is missing");
}

}  // namespace
}  // namespace sluice
