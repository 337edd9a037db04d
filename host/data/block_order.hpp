// The order of a pass over a dataset that is read in blocks. docs/shards.md explains it.
//
// The blocks are laid end to end and cut into lanes, a power of two of them, which take turns to give a sample. So only
// one block of each lane is in use at a time. A rank takes neighbouring lanes, and so reads only their blocks.
#pragma once

#include "data/source.hpp"

namespace sluice {

/// Rearranges samples that are already shuffled, which may repeat. It does not depend on the number of ranks.
std::vector<int64_t> shuffle_by_blocks(const Source& source, const std::vector<int64_t>& shuffled, Random random);
/// Rearranges ascending samples, for a pass whose order does not matter.
std::vector<int64_t> lanes_for_ranks(const std::vector<int64_t>& samples, int32_t rank_count);
/// False if that would leave a rank with only a few classes, which batch normalization would learn from.
bool may_rank_keep_to_its_lanes(const Source& source, const std::vector<int64_t>& order, int32_t rank_count);

/// Sorts places in the order by their lanes, however many there are: its bits in reverse (van der Corput, 1935).
uint32_t lane_key(int64_t place);

}  // namespace sluice
