// The files that a pattern such as "data/train-*.parquet" or "train-{000..127}.tar" stands for.
#pragma once

#include <fnmatch.h>

#include <utility>

#include "entries.hpp"

namespace sluice {

inline bool has_wildcards(const std::string& name) { return name.find_first_of("*?[") != std::string::npos; }

/// A file that is really called "labels [final].csv" is no pattern.
inline bool is_pattern(const std::filesystem::path& path) {
  std::error_code absent;
  return path.native().find_first_of("*?[{") != std::string::npos && !std::filesystem::exists(path, absent);
}

namespace detail {

/// What "a,b" or "08..11" stands for between braces. Empty for anything else.
inline std::vector<std::string> choices_in(const std::string& inside) {
  constexpr int64_t most = 1'000'000;
  std::vector<std::string> choices;
  for (size_t at = 0, end = 0; inside.find(',') != std::string::npos && end != std::string::npos; at = end + 1) {
    end = inside.find(',', at);
    choices.push_back(inside.substr(at, end - at));
  }
  const size_t dots = inside.find("..");
  if (!choices.empty() || dots == std::string::npos) return choices;
  const std::array ends{inside.substr(0, dots), inside.substr(dots + 2)};
  size_t width = 0;
  for (const std::string& end : ends) {
    if (end.empty() || end.size() > 18 || end.find_first_not_of("0123456789") != std::string::npos) return {};
    if (end.size() > 1 && end[0] == '0') width = std::max(ends[0].size(), ends[1].size());
  }
  const auto [first, last] = std::minmax({std::stoll(ends[0]), std::stoll(ends[1])});
  for (int64_t number = first; number <= std::min<int64_t>(last, first + most); ++number)
    choices.push_back(std::string(width - std::min(width, text(number).size()), '0') + text(number));
  return choices;
}

inline std::vector<std::filesystem::path> match_wildcards(const std::filesystem::path& pattern) {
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

}  // namespace detail

/// Sorted, and without hidden files. Wildcards and braces are a shell's, and "**" stands for any number of folders.
/// Each file that braces name must be there, so that a missing shard is an error and not a smaller dataset.
inline std::vector<std::filesystem::path> files_matching(const std::filesystem::path& pattern) {
  const std::string& whole = pattern.native();
  for (size_t close = is_pattern(pattern) ? whole.find('}') : std::string::npos; close != std::string::npos;
       close = whole.find('}', close + 1)) {
    const size_t open = whole.rfind('{', close);
    if (open == std::string::npos) continue;
    std::set<std::filesystem::path> files;
    for (const std::string& choice : detail::choices_in(whole.substr(open + 1, close - open - 1))) {
      const std::string one = whole.substr(0, open) + choice + whole.substr(close + 1);
      const std::vector<std::filesystem::path> own = files_matching(one);
      if (own.empty())
        throw BadInput(one, ": is not there, though the pattern names it; fetch it, or change the pattern");
      files.insert(own.begin(), own.end());
    }
    if (!files.empty()) return {files.begin(), files.end()};
  }
  return detail::match_wildcards(pattern);
}

}  // namespace sluice
