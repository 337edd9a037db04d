#include "data/plan.hpp"

#include <numeric>
#include <sluice/sampler.hpp>

#include "data/block_order.hpp"

namespace sluice {

std::vector<int64_t> members_of(const SplitCatalog& split) {
  if (!split.members.empty()) return split.members;
  std::vector<int64_t> all(split.count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

void shuffle(std::vector<int64_t>& order, Random random) { shuffle(std::span(order), random); }

std::unordered_set<int64_t> left_out_of(const SplitCatalog& split, const Curation& curation) {
  std::unordered_set<int64_t> left_out = curation.discarded;
  for (const int64_t index : split.unlabelled) {
    if (!curation.labels.contains(index)) left_out.insert(index);
  }
  return left_out;
}

Plan::Plan(const std::vector<int64_t>& order, int64_t cursor, const std::unordered_set<int64_t>& left_out,
           const sluice_run& run, bool by_lanes)
    : width_(run.batch_size * run.rank_count), rank_(run.rank), rank_count_(run.rank_count), cursors_{cursor} {
  samples_.reserve(order.size());
  std::vector<int32_t> times(order.empty() ? 0 : std::ranges::max(order) + 1);
  std::vector<std::tuple<uint32_t, int64_t, int32_t>> batch;
  const auto end_batch = [&] {
    if (by_lanes) std::ranges::sort(batch);
    for (const auto& [lane, sample, repeat] : batch) {
      samples_.push_back(sample);
      repeats_.push_back(repeat);
    }
    batch.clear();
  };
  for (int64_t place = 0; place < std::ssize(order); ++place) {
    const int32_t repeat = times[order[place]]++;
    if (place < cursor || left_out.contains(order[place])) continue;
    batch.emplace_back(by_lanes ? lane_key(place) : 0, order[place], repeat);
    if (std::ssize(batch) < width_) continue;
    end_batch();
    cursors_.push_back(place + 1);
  }
  end_batch();
  cursors_.resize(batches() + 1);
  cursors_.back() = std::ssize(order);
}

std::span<const int64_t> Plan::share(int64_t batch) const {
  const int64_t count = samples_in(batch, 1);
  const auto boundary = [&](int64_t rank) { return ((count * rank) + rank_count_ - 1) / rank_count_; };
  return std::span(samples_).subspan((batch * width_) + boundary(rank_), boundary(rank_ + 1) - boundary(rank_));
}

std::span<const int32_t> Plan::repeats(int64_t batch) const {
  return std::span(repeats_).subspan(share(batch).data() - samples_.data(), share(batch).size());
}

std::vector<int64_t> Plan::own_samples() const {
  std::vector<int64_t> own;
  own.reserve((samples_.size() / rank_count_) + 1);
  for (int64_t batch = 0; batch < batches(); ++batch) std::ranges::copy(share(batch), std::back_inserter(own));
  return own;
}

int64_t Plan::samples_in(int64_t first_batch, int64_t count) const {
  return std::min(count * width_, std::ssize(samples_) - (first_batch * width_));
}

int64_t Plan::cursor_after(int64_t count) const { return cursors_[count]; }

}  // namespace sluice
