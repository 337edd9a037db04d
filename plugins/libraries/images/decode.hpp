// JPEG, PNG and WebP to RGB, told apart by their contents.
#pragma once

#include <sluice/tensor.hpp>

namespace images {

struct Size {
  int64_t height = 0;
  int64_t width = 0;

  bool operator==(const Size&) const = default;
  Size turned() const { return {width, height}; }
};

inline constexpr int64_t max_pixels = int64_t{1} << 27U;

struct Decoded {
  sluice::Tensor pixels;  ///< bytes of [height, width, 3], as stored
  Size stored;            ///< before any reduction
  int orientation = 1;    ///< as EXIF numbers it

  bool is_sideways() const { return orientation >= 5; }
};

/// A JPEG is decoded at a half, a quarter or an eighth of its size if that still covers `least` once it is upright.
Decoded decode(std::string_view file, Size least = {});

/// The orientation in a block of EXIF data, or 1.
int exif_orientation(std::string_view exif);
/// The EXIF block of a JPEG file; empty if it has none.
std::string_view jpeg_exif(std::string_view file);

}  // namespace images
