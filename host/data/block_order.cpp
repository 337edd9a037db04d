#include "data/block_order.hpp"

#include <bit>
#include <numbers>

#include "data/plan.hpp"

namespace sluice {
namespace {

struct Block {
  std::vector<int64_t> samples;
  int64_t commonest_class = 0;
  uint32_t lane_key = 0;
};

/// Those that have any of the samples, as they are stored.
std::vector<Block> blocks_with(const Source& source, const std::vector<int64_t>& samples) {
  const std::span starts = source.block_starts();
  std::vector<Block> blocks(starts.size());
  for (const int64_t index : samples) {
    const int64_t position = std::max<int64_t>(source.position_of(index), 0);
    blocks[(std::ranges::upper_bound(starts, position) - starts.begin()) - 1].samples.push_back(index);
  }
  std::erase_if(blocks, [](const Block& block) { return block.samples.empty(); });
  return blocks;
}

/// How classes lie in the blocks. Without a list of the labels, they are taken to be 16, and sorted.
struct Clustering {
  /// The intraclass correlation: 0 if each block is a fair draw, and 1 if each has one class.
  double correlation = 1;
  double rarest_share = 1.0 / 16;

  /// Also sets each block's commonest class.
  Clustering(const Source& source, std::vector<Block>& blocks) {
    if (source.info().labels == nullptr) return;
    const auto pairs_of = [](double count) { return count * (count - 1); };
    std::map<int64_t, double> totals;
    double samples = 0;
    double pairs = 0;
    double equal_pairs = 0;
    for (Block& block : blocks) {
      std::map<int64_t, double> counts;
      for (const int64_t label : source.listed_classes(block.samples)) ++counts[label];
      block.commonest_class = std::ranges::max_element(counts, {}, &decltype(counts)::value_type::second)->first;
      samples += static_cast<double>(block.samples.size());
      pairs += pairs_of(static_cast<double>(block.samples.size()));
      for (const auto& [label, count] : counts) {
        equal_pairs += pairs_of(count);
        totals[label] += count;
      }
    }
    double by_chance = 0;
    rarest_share = 1;
    for (const auto& [label, total] : totals) {
      by_chance += std::pow(total / samples, 2);
      rarest_share = std::min(rarest_share, total / samples);
    }
    correlation = pairs > 0 && totals.size() > 1 ? ((equal_pairs / pairs) - by_chance) / (1 - by_chance) : 0;
  }

  bool is_sorted() const { return correlation > 0.01; }
};

int64_t count_lanes(const Clustering& clustering, int64_t blocks, int64_t blocks_in_memory) {
  constexpr int64_t most = 1024;
  // A resume reads each lane's block again, so this keeps that to a sixteenth of the data.
  const int64_t affordable = std::clamp<int64_t>(std::min(blocks / 16, blocks_in_memory), 8, most);
  const uint64_t lanes = std::bit_floor(static_cast<uint64_t>(affordable));
  if (!clustering.is_sorted()) return static_cast<int64_t>(lanes);
  // With two lanes to its share, a class fills one of them at all times. That is worth reading each block four times.
  const double needed = std::min<double>(most, 2 * clustering.correlation / clustering.rarest_share);
  const uint64_t bearable = std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(4 * blocks_in_memory, 32, most)));
  return static_cast<int64_t>(std::max(lanes, std::min(std::bit_ceil(static_cast<uint64_t>(needed) + 1), bearable)));
}

std::vector<int64_t> take_turns(const std::vector<int64_t>& end_to_end, int64_t lanes) {
  std::vector<int64_t> turns = members_of({.count = lanes});
  std::ranges::sort(turns, {}, lane_key);
  std::vector<int64_t> order(end_to_end.size());
  auto next = end_to_end.begin();
  for (const int64_t turn : turns) {
    for (int64_t place = turn; place < std::ssize(order); place += lanes) order[place] = *next++;
  }
  return order;
}

}  // namespace

uint32_t lane_key(int64_t place) {
  constexpr int bits = 16;
  uint32_t key = 0;
  for (int bit = 0; bit < bits; ++bit, place /= 2) key = (2 * key) + static_cast<uint32_t>(place % 2);
  return key;
}

std::vector<int64_t> shuffle_by_blocks(const Source& source, const std::vector<int64_t>& shuffled, Random random) {
  std::vector<Block> blocks = blocks_with(source, shuffled);
  const Clustering clustering(source, blocks);
  const int64_t lanes = count_lanes(clustering, std::ssize(blocks), source.info().blocks_in_memory);
  if (clustering.is_sorted()) std::ranges::stable_sort(blocks, {}, &Block::commonest_class);

  // Each lane gets one stretch of the sorted blocks, so the lanes together are a stratified sample. The golden ratio
  // parts the turns of neighbouring stretches, so that a batch narrower than the lanes is such a sample too.
  const int64_t stride = (2 * static_cast<int64_t>(static_cast<double>(lanes) / std::numbers::phi / 2)) + 1;
  const int64_t total = std::ssize(shuffled);
  int64_t before = random.below(total);
  for (Block& block : blocks) {
    const int64_t stretch = (before + (std::ssize(block.samples) / 2)) * lanes / total;
    block.lane_key = lane_key(stretch * stride % lanes);
    before += std::ssize(block.samples);
  }
  std::vector<int64_t> numbers = members_of({.count = std::ssize(blocks)});
  shuffle(numbers, random);
  std::ranges::stable_sort(numbers, {}, [&](int64_t number) { return blocks[number].lane_key; });
  std::vector<int64_t> end_to_end;
  end_to_end.reserve(total);
  for (const int64_t number : numbers) std::ranges::copy(blocks[number].samples, std::back_inserter(end_to_end));
  return take_turns(end_to_end, lanes);
}

std::vector<int64_t> lanes_for_ranks(const std::vector<int64_t>& samples, int32_t rank_count) {
  const auto count = static_cast<uint32_t>(rank_count);
  return take_turns(samples, std::has_single_bit(count) ? count : 8 * std::bit_ceil(count));
}

bool may_rank_keep_to_its_lanes(const Source& source, const std::vector<int64_t>& order, int32_t rank_count) {
  constexpr int64_t least_blocks_for_each = 8;
  if (source.block_starts().empty()) return false;
  if (std::ssize(source.block_starts()) >= least_blocks_for_each * rank_count) return true;
  std::vector<Block> blocks = blocks_with(source, order);
  return !Clustering(source, blocks).is_sorted();
}

}  // namespace sluice
