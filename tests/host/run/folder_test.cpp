#include "analysis/suspects.hpp"
#include "run/reader.hpp"
#include "run/writer.hpp"
#include "support.hpp"

namespace sluice {
namespace {

Table losses_of_one_epoch(int64_t epoch, const std::vector<float>& losses) {
  Table table({{"index", SLUICE_INT64, {}},
               {"epoch", SLUICE_INT64, {}},
               {"step", SLUICE_INT64, {}},
               {"loss", SLUICE_FLOAT32, {}}});
  for (int64_t index = 0; index < std::ssize(losses); ++index, ++table.rows) {
    table.columns[0].append(&index, 1);
    table.columns[1].append(&epoch, 1);
    table.columns[2].append(&epoch, 1);
    table.columns[3].append(&losses[index], 1);
  }
  return table;
}

TEST(run, a_folder_is_written_and_read_without_a_trainer_a_model_or_a_config) {
  const ScratchFolder scratch;
  Catalog catalog{.labels = {SLUICE_REGRESSION, {}, {SLUICE_FLOAT32, {1}}},
                  .input = {SLUICE_FLOAT32, {2}},
                  .fitted = {'\0', '\xff'}};
  catalog.splits["train"] = {.count = 4, .ids = {"a", "b", "c\"", "d"}, .unlabelled = {3}};
  {
    RunWriter writer({scratch.path() / "run"});
    EXPECT_TRUE(writer.claim(false).empty());
    writer.set_up(catalog, {{.sample = "a", .action = "discard"}});
    writer.open_rows(writer.begin({}), 0);
    for (int64_t epoch = 0; epoch < 3; ++epoch)
      writer.write_rows({{"samples/train", losses_of_one_epoch(epoch, {1, 2, 900})}});
    writer.commit_rows();
    EXPECT_EQ(RunReader(writer.folder().path).rows().layout("samples/train").rows, 9);
    writer.merge_rows();
    writer.write_summary({.status = "finished"});
  }
  fs::remove(scratch.path() / "run/config.json");

  const RunReader reader(scratch.path() / "run");
  EXPECT_EQ(reader.catalog().splits, catalog.splits);
  EXPECT_EQ(reader.catalog().fitted, catalog.fitted);
  EXPECT_EQ(reader.summary()["status"], "finished");
  const Ranking ranking = find_suspects(reader, {});
  ASSERT_EQ(ranking.suspects.size(), 3U);
  EXPECT_EQ(ranking.suspects[0].index, 2);
  EXPECT_TRUE(ranking.suspects[0].flagged);
  EXPECT_TRUE(ranking.suspects[2].discarded);
}

TEST(run, names_are_found_alike_before_and_after_they_are_indexed) {
  const std::vector<std::string> names{"007", "Cat", "dog", "Dog", "=sum"};
  NameFinder finder(names);
  for (int round = 0; round < 20; ++round) {
    EXPECT_EQ(finder.find("7"), 0);
    EXPECT_EQ(finder.find("cat "), 1);
    EXPECT_EQ(finder.find("Dog"), 3);
    EXPECT_EQ(finder.find("DOG"), std::nullopt);
    EXPECT_EQ(finder.find("'=sum"), 4);
  }
}

}  // namespace

}  // namespace sluice
