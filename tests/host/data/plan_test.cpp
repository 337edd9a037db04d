#include "data/plan.hpp"

#include "support.hpp"

namespace sluice {
namespace {

TEST(data, the_ranks_share_out_every_kept_sample_once_from_any_cursor) {
  for (int seed = 0; seed < 300; ++seed) {
    Random random(seed);
    std::vector<int64_t> order = members_of({.count = 1 + random.below(60)});
    shuffle(order, random.fork(1));
    std::unordered_set<int64_t> left_out;
    for (int64_t i = random.below(10); i > 0; --i) left_out.insert(random.below(60));
    const int64_t cursor = random.below(std::ssize(order));
    sluice_run run{.rank_count = static_cast<int32_t>(1 + random.below(4)), .batch_size = 1 + random.below(7)};

    std::vector<int64_t> seen;
    for (int64_t batch = 0; batch < Plan(order, cursor, left_out, run).batches(); ++batch) {
      for (run.rank = 0; run.rank < run.rank_count; ++run.rank) {
        const Plan plan(order, cursor, left_out, run);
        const Plan resumed(order, plan.cursor_after(batch), left_out, run);
        ASSERT_TRUE(std::ranges::equal(plan.share(batch), resumed.share(0))) << seed;
        ASSERT_LE(std::ssize(plan.share(batch)), run.batch_size) << seed;
        std::ranges::copy(plan.share(batch), std::back_inserter(seen));
      }
    }
    order.erase(order.begin(), order.begin() + cursor);
    std::erase_if(order, [&](int64_t index) { return left_out.contains(index); });
    ASSERT_EQ(seen, order) << seed;
  }
}

// Stored checkpoints hold a place in this order, so it may never change.
TEST(data, the_generator_is_splitmix64) {
  Random random(1234567);
  EXPECT_EQ(random.next(), 6457827717110365317U);
  EXPECT_EQ(random.next(), 3203168211198807973U);
}

}  // namespace
}  // namespace sluice
