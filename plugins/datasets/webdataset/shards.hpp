// All of a dataset's shards, read at random.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <sluice/data.hpp>

#include "index.hpp"

namespace webdataset {

class Shards {
 public:
  Shards(const std::filesystem::path& path, const Choice& choice, const sluice_run& run);

  const std::vector<std::filesystem::path>& paths() const { return paths_; }
  const std::vector<Index>& indices() const { return indices_; }
  int64_t count() const { return starts_.back(); }
  /// The position of a shard's first sample.
  int64_t start_of(size_t shard) const { return starts_[shard]; }
  size_t shard_of(int64_t sample) const;
  const Index::Entry& entry(int64_t sample) const;

  /// The keys, which the indices then lack. If any comes twice, each has its shard's name before it.
  std::vector<std::string> take_ids();

  /// See sluice_dataset.expect.
  void expect(std::span<const int64_t> samples);
  /// Fills `into` with the sample's photo. If that has to wait for the disk, the next ones are fetched meanwhile.
  void read_photo(int64_t sample, char* into) const;
  std::string read(int64_t sample, Extent extent) const { return file_of(sample)->read(extent); }

 private:
  struct Kept {
    std::mutex mutex;
    std::shared_ptr<const File> file;
  };
  std::shared_ptr<const File> file_of(int64_t sample) const;
  void fetch_what_follows(int64_t sample) const;

  std::vector<std::filesystem::path> paths_;
  std::vector<Index> indices_;
  std::vector<int64_t> starts_{0};
  mutable std::deque<Kept> kept_;  ///< as many of the first shards as may stay open
  std::vector<uint32_t> order_;
  std::vector<uint32_t> places_;  ///< each sample's first in order_
  mutable std::atomic<size_t> announced_ = 0;
};

}  // namespace webdataset
