// Image files to pixels. Formats are told apart by their contents.
#pragma once

#include "size.hpp"

namespace images {

enum class Format : uint8_t { unknown, jpeg, png, webp, tiff, gif, bmp, pnm };

/// How many of a file's first bytes format_of and unsupported_format look at.
inline constexpr size_t signature_bytes = 132;

Format format_of(std::string_view file);
/// The name of a known image format that cannot be decoded, such as "DICOM"; else empty.
std::string_view unsupported_format(std::string_view file);

/// What a file holds beyond its decoded pixels.
struct LeftOut {
  bool frames = false;        ///< further pages, or an animation
  bool transparency = false;  ///< that differs from pixel to pixel
  bool channel = false;       ///< one that is neither a colour nor marked as transparency
};

struct Decoded {
  /// [height, width, 1 or 3], as stored. UINT8, or FLOAT32 if the file has more than 8 bits for a value.
  sluice::Tensor pixels;
  Size stored;          ///< before any reduction
  int orientation = 1;  ///< as EXIF numbers it
  LeftOut left_out;

  Size upright_size() const { return orientation >= 5 ? stored.turned() : stored; }
};

/// A JPEG is decoded at a half, a quarter or an eighth of its size if that still covers `least` once it is upright.
Decoded decode(std::string_view file, Size least = {});

/// Whether decoding would give FLOAT32, judged from the header alone. False if that cannot be read.
bool is_deep(const std::string& path);

/// The orientation in a block of EXIF data, or 1.
int exif_orientation(std::string_view exif);
/// The EXIF block of a JPEG file; empty if it has none.
std::string_view jpeg_exif(std::string_view file);

}  // namespace images
