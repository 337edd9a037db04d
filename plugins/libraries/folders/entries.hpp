// What lies directly in a folder.
#pragma once

#include <filesystem>
#include <set>
#include <sluice/text_file.hpp>
#include <vector>

namespace sluice {

/// Those of a folder's entries that are not hidden and are `wanted`, sorted.
inline std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder, const auto& wanted) {
  std::vector<std::filesystem::path> found;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.') && name != "__MACOSX" && wanted(entry)) found.push_back(entry.path());
  }
  std::ranges::sort(found);
  return found;
}

inline std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder,
                                                   const std::set<std::string>& extensions) {
  return entries_of(folder, [&](const std::filesystem::directory_entry& entry) {
    return extensions.contains(lower_case(entry.path().extension().string()));
  });
}

inline std::vector<std::filesystem::path> subfolders_of(const std::filesystem::path& folder) {
  return entries_of(folder, [](const auto& entry) {
    std::error_code broken;
    return entry.is_directory(broken);
  });
}

}  // namespace sluice
