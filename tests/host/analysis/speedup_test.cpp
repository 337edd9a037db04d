#include "analysis/speedup.hpp"
#include "support.hpp"

namespace sluice {
namespace {

TEST(analysis, a_speedup_counts_only_if_the_ranges_are_apart_and_it_is_not_tiny) {
  const std::vector<double> baseline{10, 11, 12};
  EXPECT_EQ(describe_speedup({5, 5.5, 6}, baseline), "2.00x faster");
  EXPECT_EQ(describe_speedup({13, 22, 23}, baseline), "2.00x slower");
  EXPECT_EQ(describe_speedup({5, 5.5, 10.5}, baseline), "within noise");
  EXPECT_EQ(describe_speedup({10.10, 10.11, 10.12}, {10.00, 10.01, 10.02}), "within noise");
  EXPECT_EQ(describe_speedup({5, 6}, {10, 11}), "too few rounds");
}

}  // namespace

}  // namespace sluice
