#include "run/edits.hpp"

#include <numeric>

#include "support.hpp"

namespace sluice {
namespace {

TEST(run, edits_of_a_crowded_photo_spell_out_its_boxes_once) {
  constexpr int64_t boxes = 500;
  Catalog catalog{.labels = {.task_code = SLUICE_DETECTION, .classes = {"cat", "dog"}}};
  SplitCatalog& split = catalog.splits["train"] = {.count = 2, .instance_offsets = {0, boxes, 2 * boxes}};
  split.instance_ids.resize(2 * boxes);
  std::iota(split.instance_ids.begin(), split.instance_ids.end(), 0);
  Editor editor(catalog);
  Curations curations;
  for (int64_t box = 0; box < boxes; ++box) {
    editor.apply({.sample = "0", .action = "relabel", .value = "dog", .instance = text(box)}, curations);
    editor.apply({.sample = "1", .action = "discard", .instance = text(boxes + box, ".0")}, curations);
  }
  EXPECT_EQ(editor.names_spelt(), 2 * boxes);
  EXPECT_EQ(curations["train"].edit_of_part(0, boxes - 1).label, 1);
  EXPECT_TRUE(curations["train"].discards(1, boxes + 7));
  EXPECT_THROW(editor.apply({.sample = "1", .action = "keep", .instance = "7"}, curations), BadInput);
}

}  // namespace
}  // namespace sluice
