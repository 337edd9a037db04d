// Image files to pixels. Formats are told apart by their contents.
#pragma once

#include "size.hpp"

namespace images {

enum class Format : uint8_t { unknown, jpeg, png, webp, tiff, gif, bmp, pnm };

/// How many of a file's first bytes format_of and unsupported_format look at.
inline constexpr size_t signature_bytes = 132;

inline constexpr size_t max_file_bytes = size_t{1} << 30U;

/// Up to `count` of a file's first bytes; none if it cannot be read.
std::string start_of(const std::string& path, size_t count);

Format format_of(std::string_view file);
/// The name of a known image format that cannot be decoded, such as "DICOM"; else empty.
std::string_view unsupported_format(std::string_view file);

/// What a file holds beyond its decoded pixels.
struct LeftOut {
  bool frames = false;   ///< of an animation
  bool pages = false;    ///< further ones
  bool channel = false;  ///< one that is neither a colour nor marked as transparency
};

struct Decoded {
  /// [height, width, channels], as stored: grey or RGB, and then perhaps alpha. UINT8, or FLOAT32 if the file has more
  /// than 8 bits for a value.
  sluice::Tensor pixels;
  Size stored;                    ///< before any reduction
  int orientation = 1;            ///< as EXIF numbers it
  bool is_premultiplied = false;  ///< the colours, by the alpha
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
