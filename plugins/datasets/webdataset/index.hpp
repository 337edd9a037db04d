// What is known of each sample in a shard without reading its photo. The cache keeps it.
#pragma once

#include <filesystem>
#include <set>

#include "samples.hpp"

namespace webdataset {

/// The options "image" and "label", each "" if unset.
struct Choice {
  std::string image;
  std::string label;
};

struct Index {
  static constexpr uint8_t no_origin = UINT8_MAX;
  struct Entry {
    Extent photo;  ///< each is empty if the sample has none
    Extent json;
    Extent caption;
    uint32_t label = 0;          ///< among `labels`
    uint8_t origin = no_origin;  ///< among label_origins
    uint8_t has_damaged_json = 0;
    uint16_t padding = 0;
  };

  std::vector<Entry> entries;
  std::vector<std::string> keys;
  std::vector<std::string> labels{""};  ///< as spell_label gives them
  std::string first_sample;             ///< what that has, for messages

  /// Reads only the headers and the labels.
  static Index of(const File& file, const Choice& choice);
};

/// The shards that a file, a folder or a pattern stands for, sorted.
std::vector<std::filesystem::path> shards_at(const std::filesystem::path& path);
/// Those directly in a folder, even if they are compressed, so that they are refused and not overlooked.
std::vector<std::filesystem::path> shards_in(const std::filesystem::path& folder);

/// Such as "test-0.tar" to "test-9.tar" for "train-0.tar" alone.
std::set<std::filesystem::path> shards_of_other_splits(const std::vector<std::filesystem::path>& used);

/// The samples that Index::of lists.
std::vector<Sample> samples_in(const File& file, const std::vector<Member>& members, const Choice& choice);

/// Ranks share the work by starting at different places, from 0 up to 1, and finding the others' part in the cache.
std::vector<Index> index_shards(const std::vector<std::filesystem::path>& shards, const Choice& choice, int threads,
                                double start = 0);

const std::string& first_sample_of(const std::vector<Index>& indices);
void require_photos(const std::string& path, const std::vector<Index>& indices, const Choice& choice);
/// The best origin that any sample has, or Index::no_origin.
uint8_t best_origin(const std::vector<Index>& indices);

}  // namespace webdataset
