// Single samples out of blocks that can only be read whole, such as Parquet's pages.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <sluice/data.hpp>
#include <unordered_map>

namespace shards {

/// Whenever it has to load a block, it keeps those of its cells that the pass will ask for soon. So its memory is
/// bounded for any order, and the host's order loads each block once.
class ReadAhead {
 public:
  using Take = std::function<void(std::string_view cell)>;
  /// Calls `take` for each of a block's samples in turn, or throws BadInput. It runs on several threads at once.
  using Load = std::function<void(int64_t block, const Take& take)>;

  static constexpr int64_t usual_room = int64_t{384} << 20U;

  /// `total_bytes` is about that of all cells together.
  ReadAhead(std::vector<int64_t> block_starts, int64_t count, int64_t total_bytes, Load load, int64_t room = usual_room)
      : starts_(std::move(block_starts)),
        count_(count),
        horizon_(std::max<int64_t>(1, room / ((total_bytes / std::max<int64_t>(count, 1)) + bytes_to_keep_a_cell))),
        load_(std::move(load)),
        blocks_(starts_.size()) {}

  /// See sluice_dataset_info.
  int64_t blocks_in_memory() const {
    return std::max<int64_t>(1, horizon_ * std::ssize(starts_) / std::max<int64_t>(count_, 1));
  }

  /// See sluice_dataset.expect.
  void expect(std::span<const int64_t> indices) {
    for (Block& block : blocks_) block.cells = Cells();
    recent_.clear();
    next_use_.assign(count_, never);
    later_use_.resize(indices.size());
    for (int64_t place = std::ssize(indices) - 1; place >= 0; --place)
      later_use_[place] = std::exchange(next_use_[indices[place]], place);
  }

  /// [any thread]
  std::string read(int64_t index) const {
    const int64_t number = (std::ranges::upper_bound(starts_, index) - starts_.begin()) - 1;
    Block& block = blocks_[number];
    std::unique_lock lock(block.mutex);
    const int64_t now = next_use_.empty() ? never : next_use_[index];
    if (now == never) {
      lock.unlock();
      return read_unexpected(number, index);
    }
    const auto is_due = [&](int64_t sample) { return next_use_[sample] < now + horizon_; };
    if (!block.cells.contains(index)) load(number, index, is_due, block.cells);
    next_use_[index] = later_use_[now];
    if (is_due(index)) return block.cells.at(index);
    std::string cell = std::move(block.cells.extract(index).mapped());
    if (block.cells.empty()) block.cells = Cells();  // frees the buckets
    return cell;
  }

 private:
  using Cells = std::unordered_map<int64_t, std::string>;
  struct Block {
    std::mutex mutex;
    Cells cells;
  };
  using Range = std::pair<int64_t, int64_t>;
  using Piece = std::pair<Range, std::shared_ptr<Block>>;
  static constexpr int64_t never = INT64_MAX;
  static constexpr int64_t bytes_to_keep_a_cell = 96;

  /// Damage that lies after `index` is none of its concern.
  void load(int64_t block, int64_t index, const auto& is_wanted, Cells& cells) const {
    int64_t sample = starts_[block];
    try {
      load_(block, [&](std::string_view cell) {
        if (sample < end_of(block) && is_wanted(sample)) cells.try_emplace(sample, cell);
        ++sample;
      });
    } catch (const sluice::BadInput&) {
      if (sample <= index) throw;
    }
    if (sample <= index) throw sluice::BadInput("its shard has fewer samples than it says; write the shard again");
  }

  int64_t end_of(int64_t block) const { return block + 1 < std::ssize(starts_) ? starts_[block + 1] : count_; }

  /// Outside a pass, samples mostly come near those before them, though on several threads. So the latest pieces are
  /// kept, each a block or a part of a large one.
  std::string read_unexpected(int64_t block, int64_t index) const {
    const int64_t most = (horizon_ / 4) + 1;
    const int64_t first = index - ((index - starts_[block]) % most);
    const std::shared_ptr<Block> piece = recent_piece({first, std::min(first + most, end_of(block))});
    const std::scoped_lock lock(piece->mutex);
    const auto is_in_piece = [&](int64_t sample) { return sample >= first && sample < first + most; };
    if (!piece->cells.contains(index)) load(block, index, is_in_piece, piece->cells);
    return piece->cells.at(index);
  }

  std::shared_ptr<Block> recent_piece(Range samples) const {
    const std::scoped_lock lock(recent_mutex_);
    const auto known = std::ranges::find(recent_, samples, &Piece::first);
    if (known != recent_.end()) {
      recent_.splice(recent_.begin(), recent_, known);
    } else {
      recent_.emplace_front(samples, std::make_shared<Block>());
      int64_t kept = 0;
      recent_.remove_if(
          [&](const Piece& piece) { return (kept += piece.first.second - piece.first.first) > (horizon_ / 2) + 2; });
    }
    return recent_.front().second;
  }

  std::vector<int64_t> starts_;
  int64_t count_;
  int64_t horizon_;  ///< how many samples fit the room
  Load load_;
  mutable std::deque<Block> blocks_;
  mutable std::mutex recent_mutex_;
  mutable std::list<Piece> recent_;        ///< the latest first
  mutable std::vector<int64_t> next_use_;  ///< each sample's next place in the pass; its block's mutex guards it
  std::vector<int64_t> later_use_;         ///< for each place, the next one with the same sample
};

}  // namespace shards
