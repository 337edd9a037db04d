#include <malloc.h>

#include "ranks/machine.hpp"
#include "support.hpp"
#include "training/session.hpp"

namespace sluice {
namespace {

TEST(training, an_event_with_no_listener_due_builds_no_payload_and_allocates_nothing) {
  Session session(
      config_of(Json::parse(
          R"({"model": "mlp", "data": {"train": "synthetic"}, "signals": [{"plugin": "gradient_norm", "every": 10}]})")),
      Placement());
  std::vector<std::unique_ptr<std::string>> payloads;
  const auto emit_at = [&](int64_t step, uint32_t type) {
    session.listeners.enter("train", 0, step);
    session.listeners.emit(
        type, [&](sluice_event& /*event*/) { payloads.push_back(std::make_unique<std::string>(1000, 'x')); });
  };
  const size_t before = mallinfo2().uordblks;
  emit_at(10, SLUICE_EVENT_LAYER);
  for (int64_t step = 1; step < 10; ++step) emit_at(step, SLUICE_EVENT_GRADIENTS);
  EXPECT_EQ(mallinfo2().uordblks, before);
  EXPECT_EQ(payloads.size(), 0U);
  emit_at(10, SLUICE_EVENT_GRADIENTS);
  EXPECT_EQ(payloads.size(), 1U);
}

TEST(training, the_tightest_cgroup_quota_on_the_way_up_counts) {
  const ScratchFolder root;
  make_folder(root.path() / "a/b");
  write_file(root.path() / "a/b/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_quota(root.path(), "/a/b"), 0);
  write_file(root.path() / "a/cpu.max", "250000 100000\n");
  write_file(root.path() / "cpu.max", "800000 100000\n");
  EXPECT_EQ(cgroup_quota(root.path(), "/a/b"), 2.5);

  make_folder(root.path() / "cpu/old");
  write_file(root.path() / "cpu/old/cpu.cfs_quota_us", "50000\n");
  write_file(root.path() / "cpu/old/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_quota(root.path(), "/old"), 0.5);
}

}  // namespace
}  // namespace sluice
