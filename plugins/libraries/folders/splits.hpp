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
        if (rest == "/set" || rest == "/data" || rest == "/dataset") rest = "/";
        // Splits have different numbers of shards, and some tools put a hash after those.
        if (const size_t of = rest.find("-of-"); of != std::string::npos && of > at)
          rest = rest.substr(0, at + 1) + std::filesystem::path(lower).extension().string();
        return;
      }
    }
  }

  /// "train", "val" or "test"; "" if the name has no such word, or one for several of them.
  std::string part() const {
    if (word.empty() || word == "trainval") return "";
    if (word.starts_with("train")) return "train";
    return word.starts_with('t') ? "test" : "val";
  }
  /// Whether the word is all of the name, as in "train" and "trainingSet".
  bool is_bare() const { return rest == "/"; }

  std::string word;  ///< "" if the name has none
  std::string rest;  ///< what the names of one dataset's splits have in common
};

/// The path itself or one of the two folders above it, whichever first has the word for a split; or "".
inline std::filesystem::path named_for_split(std::filesystem::path path) {
  for (int up = 0; up <= 2; ++up, path = path.parent_path()) {
    if (!SplitName(path.filename()).word.empty()) return path;
  }
  return "";
}

inline std::string part_of_path(const std::filesystem::path& path) {
  return SplitName(named_for_split(path).filename()).part();
}

/// The only one of `paths` whose own name is that of `part`, or "".
inline std::filesystem::path only_named(const std::vector<std::filesystem::path>& paths, const std::string& part) {
  const auto part_of = [](const std::filesystem::path& path) { return SplitName(path.filename()).part(); };
  return std::ranges::count(paths, part, part_of) == 1 ? *std::ranges::find(paths, part, part_of) : "";
}

/// The one of a dataset's sets to train on, or "" if that is unclear. An export may lack a training set.
inline std::filesystem::path main_set_of(const std::vector<std::filesystem::path>& sets) {
  if (sets.size() == 1) return sets[0];
  const auto is_held_out = [](const std::filesystem::path& set) {
    const std::string part = SplitName(set.filename()).part();
    return part == "val" || part == "test";
  };
  return only_named(sets, std::ranges::all_of(sets, is_held_out) ? "val" : "train");
}

/// A file that says where data is from, and on what terms.
inline bool is_paper(const std::filesystem::path& file) {
  const std::string name = lower_case(file.filename().string());
  const auto is_named = [&](const char* start) { return name.starts_with(start); };
  const std::string extension = lower_case(file.extension().string());
  return std::ranges::any_of(std::array{"readme", "license", "licence", "copying", "citation"}, is_named) &&
         std::set<std::string>{"", ".txt", ".md", ".rst", ".cff", ".bib", ".pdf", ".html"}.contains(extension) &&
         std::filesystem::is_regular_file(file);
}

/// Unpacking often leaves a dataset as the only folder in another, as in "VOCdevkit/VOC2007".
inline std::filesystem::path unwrapped(std::filesystem::path folder) {
  for (int depth = 0; depth < 3 && std::filesystem::is_directory(folder); ++depth) {
    const std::vector<std::filesystem::path> inner = entries_of(
        folder, [](const std::filesystem::path& each) { return each.extension() != ".zip" && !is_paper(each); });
    if (inner.size() != 1 || !std::filesystem::is_directory(inner[0])) break;
    folder = inner[0];
  }
  return folder;
}

/// What stands to the dataset's other splits as `used` stand to theirs: "test.csv" for "train.csv", and
/// "test/labels.csv" for "train/labels.csv". The word may be up to two folders above. Sorted.
inline std::set<std::filesystem::path> other_splits(const std::vector<std::filesystem::path>& used) {
  namespace fs = std::filesystem;
  std::set<fs::path> found;
  std::set<fs::path> own;
  for (const fs::path& each : used) own.insert((each.lexically_normal() / "").parent_path());
  std::set<std::pair<fs::path, std::string>> searched;
  for (const fs::path& path : own) {
    const fs::path named = named_for_split(path);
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
