// The cleaned copy of a set of shards.
#pragma once

#include "copying/mirror.hpp"
#include "labels.hpp"
#include "shards.hpp"

namespace webdataset {

struct ShardEdits {
  /// By the sample's place among those of its shard.
  std::set<size_t> discarded;
  std::map<size_t, std::string> labels;  ///< as Labels::to_json gives them
  Choice choice;
  std::string origin;
};

/// By the shard's path. A shard that both splits read gets the edits of both.
using Edits = std::map<std::filesystem::path, ShardEdits>;

void add_edits(Edits& edits, const Shards& shards, const Choice& choice, const Labels& labels,
               const sluice::Cleaning& cleaning);

/// Writes each shard with every byte as it was, but for the members of discarded samples and those with a new label.
/// timm's list of the shards comes along, with their new lengths.
void write_shards(const Edits& edits, const copying::Mirror& mirror);

/// After write_shards, for a copy of all splits: the papers, with the card's counts corrected, and small files such as
/// classnames.txt. Warns of others, which may describe the samples as they were.
void keep_side_files(const Edits& edits, const copying::Mirror& mirror);

}  // namespace webdataset
