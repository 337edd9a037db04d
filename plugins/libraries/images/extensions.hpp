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
inline const std::set<std::string, std::less<>> unreadable_extensions{
    ".heic", ".heif", ".avif", ".jxl", ".dcm", ".dicom", ".nii", ".jp2", ".j2k", ".jpx", ".exr",
    ".hdr",  ".tga",  ".pcx",  ".pbm", ".pam", ".pfm",   ".qoi", ".svs", ".czi", ".nd2", ".fits",
    ".raw",  ".dng",  ".cr2",  ".cr3", ".nef", ".arw",   ".orf", ".raf", ".rw2"};

inline bool has_unreadable_extension(const std::filesystem::path& file) {
  return unreadable_extensions.contains(sluice::lower_case(file.extension().string()));
}

/// Takes out each photo that cannot be decoded but has a copy beside it, as a camera's raw file has its JPEG.
template <class Path>
void pass_over_originals(std::vector<Path>& photos) {
  if (std::ranges::none_of(photos, has_unreadable_extension)) return;
  std::set<std::filesystem::path> readable;
  for (std::filesystem::path photo : photos) {
    if (!has_unreadable_extension(photo)) readable.insert(photo.replace_extension());
  }
  std::erase_if(photos, [&](std::filesystem::path photo) {
    // The copy of "scan.dcm" may be "scan.png" or "scan.dcm.png".
    return has_unreadable_extension(photo) &&
           (readable.contains(photo) || readable.contains(photo.replace_extension()));
  });
}

/// Either kind.
inline bool has_photo_extension(const std::filesystem::path& file) {
  const std::string extension = sluice::lower_case(file.extension().string());
  return readable_extensions.contains(extension) || unreadable_extensions.contains(extension);
}

inline std::vector<std::filesystem::path> photos_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> photos = sluice::files_below(folder, has_photo_extension);
  pass_over_originals(photos);
  return photos;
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
