// The endings, in lower case, by which a file is taken for a photo.
#pragma once

#include <set>
#include <string>

namespace images {

inline const std::set<std::string, std::less<>> readable_extensions{".jpg",  ".jpeg", ".jpe", ".jfif", ".png",
                                                                    ".apng", ".webp", ".bmp", ".dib",  ".gif",
                                                                    ".tif",  ".tiff", ".ppm", ".pgm",  ".pnm"};

/// Photos that cannot be decoded are samples all the same, so that a run stops at them instead of lacking them.
inline const std::set<std::string, std::less<>> unreadable_extensions{".heic", ".heif", ".avif", ".jxl"};

}  // namespace images
