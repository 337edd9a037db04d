// The other splits of a dataset, known by names that differ from its own only in the word for the split.
#pragma once

#include "entries.hpp"

namespace sluice {

/// A file's or a folder's name, taken apart at the word for a split: "instances_" "val" "2017.json".
struct SplitName {
  explicit SplitName(const std::string& name) {
    const std::string lower = lower_case(name);
    const auto is_letter = [&](size_t at) { return at < name.size() && lower[at] >= 'a' && lower[at] <= 'z'; };
    const auto starts_word = [&](size_t at) {
      return at == 0 || !is_letter(at) || !is_letter(at - 1) ||
             (name[at] != lower[at] && name[at - 1] == lower[at - 1]);
    };
    const auto ends_word = [&](size_t at) {
      const auto follows = [&](const char* ending) { return std::string_view(lower).substr(at).starts_with(ending); };
      return starts_word(at) || std::ranges::any_of(std::array{"set", "data", "images", "imgs"}, follows);
    };
    for (size_t at = 0; at < name.size(); ++at) {
      for (const std::string_view each : {"train", "training", "trainval", "val", "valid", "validation", "dev", "eval",
                                          "test", "testing", "testa", "testb", "t10k"}) {
        if (lower.compare(at, each.size(), each) != 0 || !starts_word(at) || !ends_word(at + each.size())) continue;
        word = each;
        rest = lower.substr(0, at) + '/' + lower.substr(at + each.size());
        // Splits have different numbers of shards, and some tools put a hash after those.
        if (const size_t of = rest.find("-of-"); of != std::string::npos && of > at)
          rest = rest.substr(0, at + 1) + std::filesystem::path(lower).extension().string();
        return;
      }
    }
  }

  std::string word;  ///< "" if the name has none
  std::string rest;  ///< what the names of one dataset's splits have in common
};

/// What stands to the dataset's other splits as `used` stand to theirs: "test.csv" for "train.csv", and
/// "test/labels.csv" for "train/labels.csv". The word may be up to two folders above. Sorted.
inline std::set<std::filesystem::path> other_splits(const std::vector<std::filesystem::path>& used) {
  namespace fs = std::filesystem;
  std::set<fs::path> found;
  std::set<fs::path> own;
  for (const fs::path& each : used) own.insert((each.lexically_normal() / "").parent_path());
  std::set<std::pair<fs::path, std::string>> searched;
  for (const fs::path& path : own) {
    fs::path named = path;
    for (int up = 0; up < 2 && SplitName(named.filename()).word.empty(); ++up) named = named.parent_path();
    const SplitName name(named.filename());
    const fs::path tail = named == path ? "" : path.lexically_relative(named);
    if (name.word.empty() || !searched.emplace(named.parent_path() / tail, name.rest).second) continue;
    for (const fs::path& sibling : entries_of(named.parent_path(), [](const auto& /*any*/) { return true; })) {
      const SplitName other(sibling.filename());
      const fs::path match = tail.empty() ? sibling : sibling / tail;
      std::error_code absent;
      if (other.rest == name.rest && other.word != name.word && !own.contains(match) &&
          fs::status(match, absent).type() == fs::status(path, absent).type())
        found.insert(match);
    }
  }
  return found;
}

}  // namespace sluice
