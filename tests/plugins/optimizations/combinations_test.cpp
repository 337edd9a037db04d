#include "analysis/comparison.hpp"
#include "support.hpp"

namespace sluice {
namespace {

void expect_all_identical(const char* device) {
  const std::array names{"cpu_target_detach", "append_only_flush", "non_blocking_copy", "uint8_transfer",
                         "deferred_readback", "prefetch",          "constant_cache"};
  Json config = Json::parse(R"({
    "epochs": 2,
    "model": {"plugin": "cnn", "channels": [2], "hidden": []},
    "data": {"train": {"plugin": "synthetic", "count": 36, "shape": [1, 4, 4]}, "val": 0.25, "batch_size": 2, "transforms": ["flip"]},
    "signals": ["loss", "classification", {"plugin": "observer", "every": 5}],
    "store": {"flush_rows": 20}})");
  config["device"] = device;
  const ScratchFolder scratch;
  for (unsigned chosen = 0; chosen < 1U << names.size(); ++chosen) {
    config["optimizations"] = Json::array();
    for (size_t i = 0; i < names.size(); ++i) {
      if (((chosen >> i) & 1U) != 0) config["optimizations"].push_back(names[i]);
    }
    const RunFolder folder{scratch.path() / text(chosen)};
    train_into(folder, config);
    ASSERT_TRUE(compare_runs({scratch.path() / "0"}, folder).identical) << config["optimizations"];
  }
  config["seed"] = 1;
  train_into({scratch.path() / "other"}, config);
  EXPECT_FALSE(compare_runs({scratch.path() / "0"}, {scratch.path() / "other"}).identical);
}

TEST(combinations, all_128_give_the_same_bits_on_the_cpu) { expect_all_identical("cpu"); }
TEST(combinations, all_128_give_the_same_bits_on_the_simulated_device) { expect_all_identical("simulated"); }

}  // namespace
}  // namespace sluice
