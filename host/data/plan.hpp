// Which samples go into which batch on which rank, for one pass over a split.
#pragma once

#include <sluice/data.hpp>

#include "data/catalog.hpp"
#include "tasks/curation.hpp"

namespace sluice {

/// Keys that give each use of the run's seed its own numbers.
enum SeedUse : uint8_t {
  shuffling = 1,
  holding_out = 2,
  augmenting = 3,
  dropping_out = 4,
  sampling = 6,
  laying_blocks = 7
};

std::vector<int64_t> members_of(const SplitCatalog& split);
void shuffle(std::vector<int64_t>& order, Random random);
/// The samples that are discarded, or that have no label and have been given none.
std::unordered_set<int64_t> left_out_of(const SplitCatalog& split, const Curation& curation);

/// All ranks walk one order together, so a place in it means the same for any batch size and number of ranks.
class Plan {
 public:
  /// Starts at `cursor` in `order`. With `by_lanes`, a batch is shared out as block_order.hpp says.
  Plan(const std::vector<int64_t>& order, int64_t cursor, const std::unordered_set<int64_t>& left_out,
       const sluice_run& run, bool by_lanes = false);

  int64_t batches() const { return (std::ssize(samples_) + width_ - 1) / width_; }
  /// This rank's part of a batch. It is empty if the last batch has fewer samples than there are ranks.
  std::span<const int64_t> share(int64_t batch) const;
  /// For each of those, how often it has come before in the order.
  std::span<const int32_t> repeats(int64_t batch) const;
  /// This rank's parts of all batches.
  std::vector<int64_t> own_samples() const;
  /// On all ranks together.
  int64_t samples_in(int64_t first_batch, int64_t count) const;
  /// Where in the order to go on once `count` batches are consumed.
  int64_t cursor_after(int64_t count) const;

 private:
  int64_t width_;
  int64_t rank_;
  int64_t rank_count_;
  std::vector<int64_t> samples_;
  std::vector<int32_t> repeats_;
  std::vector<int64_t> cursors_;
};

}  // namespace sluice
