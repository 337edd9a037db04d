// What lies in a folder.
#pragma once

#include <filesystem>
#include <set>
#include <sluice/text_file.hpp>
#include <vector>

namespace sluice {

/// Those of a folder's entries that are not hidden and are `wanted`, sorted.
template <class Entry = std::filesystem::path>
std::vector<Entry> entries_of(const std::filesystem::path& folder, const auto& wanted) {
  std::vector<Entry> found;
  std::error_code failure;
  const std::filesystem::directory_iterator listing(folder, failure);
  if (failure) throw BadInput(folder, ": cannot be listed (", failure.message(), "); check its name and permissions");
  for (const auto& entry : listing) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.') && name != "__MACOSX" && wanted(entry)) found.push_back(entry);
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

/// The files at any depth that are not hidden and are `wanted`, sorted. Follows links.
inline std::vector<std::filesystem::path> files_below(const std::filesystem::path& folder, const auto& wanted,
                                                      std::set<std::filesystem::path> above = {}) {
  const auto entries = entries_of<std::filesystem::directory_entry>(folder, [](const auto& /*any*/) { return true; });
  if (!above.insert(std::filesystem::canonical(folder)).second)
    throw BadInput(folder, ": leads back to a folder that holds it; remove that link");
  std::vector<std::filesystem::path> found;
  for (const std::filesystem::directory_entry& entry : entries) {
    if (std::error_code broken; entry.is_directory(broken)) {
      std::ranges::move(files_below(entry, wanted, above), std::back_inserter(found));
    } else if (wanted(entry)) {
      found.push_back(entry);
    }
  }
  return found;
}

}  // namespace sluice
