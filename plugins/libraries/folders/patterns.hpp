// The files that a pattern such as "data/train-*.parquet" stands for.
#pragma once

#include <fnmatch.h>

#include <utility>

#include "entries.hpp"

namespace sluice {

inline bool has_wildcards(const std::string& name) { return name.find_first_of("*?[") != std::string::npos; }

/// A file that is really called "labels [final].csv" is no pattern.
inline bool is_pattern(const std::filesystem::path& path) {
  std::error_code absent;
  return has_wildcards(path) && !std::filesystem::exists(path, absent);
}

/// Sorted, and without hidden files. Wildcards are a shell's, and "**" stands for any number of folders.
inline std::vector<std::filesystem::path> files_matching(const std::filesystem::path& pattern) {
  namespace fs = std::filesystem;
  std::set<fs::path> found{pattern.has_root_path() ? "" : "."};
  std::error_code absent;
  for (const fs::path& part : pattern) {
    const auto matches = [&](const fs::path& entry) { return fnmatch(part.c_str(), entry.filename().c_str(), 0) == 0; };
    for (const fs::path& place : std::exchange(found, {})) {
      if (!has_wildcards(part) || fs::exists(place / part, absent)) {
        found.insert(place / part);
      } else if (!fs::is_directory(place, absent)) {
        continue;
      } else if (part.string().find("**") == std::string::npos) {
        for (const fs::path& entry : entries_of(place, matches)) found.insert(entry);
      } else {
        for (const fs::path& file : files_below(place, matches)) {
          found.insert(file);
          if (part == "**") found.insert(file.parent_path());
        }
      }
    }
  }
  std::vector<fs::path> files;
  for (const fs::path& file : found) {
    // A link that leads nowhere stays, so that a missing shard is an error and not a smaller dataset.
    if (fs::exists(fs::symlink_status(file, absent)) && !fs::is_directory(file, absent))
      files.push_back(file.lexically_normal());
  }
  return files;
}

}  // namespace sluice
