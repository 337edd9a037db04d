// The decoder of each format, and what they share.
#pragma once

#include <algorithm>

#include "decode.hpp"

namespace images {

using sluice::BadInput;
using sluice::Tensor;

Decoded decode_jpeg(std::string_view file, Size least);
Decoded decode_png(std::string_view file);
Decoded decode_webp(std::string_view file);
Decoded decode_tiff(std::string_view file);
Decoded decode_gif(std::string_view file);
Decoded decode_bmp(std::string_view file);
Decoded decode_pnm(std::string_view file);

/// `start` is the first bytes of the file.
bool is_deep_jpeg(std::string_view start);
bool is_deep_png(std::string_view start);
bool is_deep_pnm(std::string_view start);
/// A TIFF's description may lie anywhere in it.
bool is_deep_tiff(const std::string& path);

inline const uint8_t* unsigned_bytes(std::string_view file) { return reinterpret_cast<const uint8_t*>(file.data()); }

/// The unsigned number in `width` bytes from `at`; 0 past the end.
size_t number_at(std::string_view bytes, size_t at, size_t width, bool big_endian);

/// The value at `index` in a row where values of `bits` bits follow one another without gaps.
inline uint32_t packed_at(const uint8_t* row, int64_t index, int bits) {
  uint32_t value = 0;
  for (int64_t bit = index * bits; bit < (index + 1) * bits; ++bit)
    value = (value << 1U) | ((row[bit / 8] >> (7 - (bit % 8))) & 1U);
  return value;
}

void require_within_limit(Size size);

inline Tensor blank_pixels(Size size, int64_t channels, sluice_dtype dtype = SLUICE_UINT8) {
  return Tensor::empty({size.height, size.width, channels}, dtype);
}

/// Values of `bits` bits as fractions of the largest.
template <class Value>
Tensor fractions(const Value* values, Size size, int64_t channels, int bits) {
  Tensor pixels = blank_pixels(size, channels, SLUICE_FLOAT32);
  const auto full = static_cast<float>((1 << bits) - 1);
  std::transform(values, values + pixels.numel(), pixels.data<float>(),
                 [full](Value value) { return static_cast<float>(value) / full; });
  return pixels;
}

/// Removes the last of two or four channels. Returns whether it differed from pixel to pixel.
bool drop_last_channel(Tensor& pixels);

}  // namespace images
