#include "shards.hpp"

#include <sys/resource.h>

#include <unordered_map>

#include "copying/mirror.hpp"

namespace webdataset {

using namespace sluice;
namespace fs = std::filesystem;

namespace {

constexpr uint32_t unexpected = UINT32_MAX;

/// It may err towards true, at odds of one in ten million for two million names.
bool has_repeats(const std::vector<std::string>& names) {
  std::vector<size_t> hashes(names.size());
  std::ranges::transform(names, hashes.begin(), std::hash<std::string>());
  std::ranges::sort(hashes);
  return std::ranges::adjacent_find(hashes) != hashes.end();
}

}  // namespace

Shards::Shards(const fs::path& path, const Choice& choice, const sluice_run& run)
    : paths_(shards_at(path)),
      indices_(index_shards(paths_, choice, run.compute_threads + run.spare_threads,
                            static_cast<double>(run.rank) / std::max(run.rank_count, 1))) {
  for (const Index& index : indices_) starts_.push_back(starts_.back() + std::ssize(index.entries));
  rlimit open_files{};
  getrlimit(RLIMIT_NOFILE, &open_files);
  kept_.resize(std::min<size_t>(paths_.size(), open_files.rlim_cur / 4));
}

size_t Shards::shard_of(int64_t sample) const {
  return (std::ranges::upper_bound(starts_, sample) - starts_.begin()) - 1;
}

const Index::Entry& Shards::entry(int64_t sample) const {
  const size_t shard = shard_of(sample);
  return indices_[shard].entries[sample - starts_[shard]];
}

std::vector<std::string> Shards::take_ids() {
  std::vector<std::string> ids;
  ids.reserve(count());
  for (Index& index : indices_) {
    std::vector<std::string> keys = std::exchange(index.keys, {});
    std::ranges::move(keys, std::back_inserter(ids));
  }
  if (!has_repeats(ids)) return ids;
  const copying::Mirror tree("", paths_);
  for (size_t shard = 0; shard < paths_.size(); ++shard) {
    const std::string name = tree.place_of(paths_[shard]);
    std::unordered_map<std::string, int> times;
    for (std::string& id : std::span(ids).subspan(starts_[shard], indices_[shard].entries.size())) {
      const int time = ++times[id];
      id = text(name, '/', id, time > 1 ? text('#', time) : "");
    }
  }
  return ids;
}

void Shards::expect(std::span<const int64_t> samples) {
  order_.assign(samples.begin(), samples.end());
  places_.assign(count(), unexpected);
  for (size_t place = order_.size(); place > 0; --place) places_[order_[place - 1]] = place - 1;
  announced_ = 0;
}

std::shared_ptr<const File> Shards::file_of(int64_t sample) const {
  const size_t shard = shard_of(sample);
  const auto open = [&] { return std::make_shared<const File>(paths_[shard]); };
  if (shard >= kept_.size()) return open();
  const std::scoped_lock lock(kept_[shard].mutex);
  if (!kept_[shard].file) kept_[shard].file = open();
  return kept_[shard].file;
}

void Shards::fetch_what_follows(int64_t sample) const {
  constexpr size_t reach = 512;
  if (places_.empty() || places_[sample] == unexpected) return;
  const size_t end = std::min(places_[sample] + reach, order_.size());
  size_t from = announced_;
  if (from >= end || !announced_.compare_exchange_strong(from, end)) return;
  for (size_t place = std::max<size_t>(from, places_[sample] + 1); place < end; ++place) {
    const Extent photo = entry(order_[place]).photo;
    if (photo.size > 0) guard([&] { file_of(order_[place])->announce(photo); });  // a fault is reported in its turn
  }
}

void Shards::read_photo(int64_t sample, char* into) const {
  const Extent photo = entry(sample).photo;
  const std::shared_ptr<const File> file = file_of(sample);
  if (photo.size == 0) throw BadInput(file->path(), ": has no photo for it");
  if (file->read_if_at_hand(photo, into)) return;
  fetch_what_follows(sample);
  file->read(photo, into);
}

}  // namespace webdataset
