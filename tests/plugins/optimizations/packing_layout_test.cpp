#include "optimizations/sequence_packing/layout.hpp"
#include "support.hpp"

namespace sluice {
namespace {

TEST(graph, packed_samples_share_their_longest_common_beginning) {
  const std::vector<std::string> texts{"abcd", "abx", "abxy", "q", "abc"};
  const packing::Layout layout(
      {4, 3, 4, 1, 3}, [&](int64_t one, int64_t other, int64_t at) { return texts[one][at] == texts[other][at]; });
  EXPECT_EQ(layout.positions, (std::vector<int64_t>{0, 1, 2, 3, 2, 3, 0}));
  EXPECT_EQ(layout.sequences[2].places, (std::vector<int64_t>{0, 1, 4, 5}));
  EXPECT_EQ(layout.sequences[4].own_count(), 0);
}

}  // namespace
}  // namespace sluice
