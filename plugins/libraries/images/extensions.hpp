// The endings, in lower case, by which a file is taken for a photo.
#pragma once

#include <filesystem>
#include <set>
#include <sluice/text_file.hpp>
#include <string>

#include "folders/entries.hpp"

namespace images {

inline const std::set<std::string, std::less<>> readable_extensions{".jpg",  ".jpeg", ".jpe", ".jfif", ".png",
                                                                    ".apng", ".webp", ".bmp", ".dib",  ".gif",
                                                                    ".tif",  ".tiff", ".ppm", ".pgm",  ".pnm"};

/// Photos that cannot be decoded are samples all the same, so that a run stops at them instead of lacking them.
inline const std::set<std::string, std::less<>> unreadable_extensions{".heic", ".heif", ".avif", ".jxl"};

/// Either kind.
inline bool has_photo_extension(const std::filesystem::path& file) {
  const std::string extension = sluice::lower_case(file.extension().string());
  return readable_extensions.contains(extension) || unreadable_extensions.contains(extension);
}

inline std::vector<std::filesystem::path> photos_in(const std::filesystem::path& folder) {
  return sluice::files_below(folder, has_photo_extension);
}

inline bool is_photo_file(const std::filesystem::path& path) {
  std::error_code absent;
  return has_photo_extension(path) && is_regular_file(path, absent);
}

/// Photos without labels: those in a folder and below it, or a single one.
struct LoosePhotos {
  explicit LoosePhotos(const std::filesystem::path& path) : folder(is_photo_file(path) ? path.parent_path() : path) {
    for (const std::filesystem::path& file : is_photo_file(path) ? std::vector{path} : photos_in(path))
      names.push_back(file.lexically_relative(folder));
  }

  std::filesystem::path folder;
  std::vector<std::string> names;  ///< relative to it
};

}  // namespace images
