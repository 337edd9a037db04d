// A sample that is too large to be kept whole, as one that can still be looked at.
#pragma once

#include <cmath>
#include <sluice/data.hpp>

namespace served {

struct Shrunk {
  std::vector<sluice_array> arrays;  ///< the inputs, then any target
  sluice::Fields texts;
  bool is_smaller = false;
};

/// Unless they `are_bytes` already, the values are stretched from the lowest to the highest.
inline sluice_array as_bytes(std::span<const float> values, std::initializer_list<int64_t> shape, bool are_bytes,
                             const sluice_sample& sample) {
  float lowest = are_bytes ? 0 : INFINITY;
  float highest = are_bytes ? 255 : -INFINITY;
  const float* from = values.data();
  const size_t count = values.size();
#pragma omp simd reduction(min : lowest) reduction(max : highest)
  for (size_t i = 0; i < count; ++i) {
    lowest = from[i] < lowest ? from[i] : lowest;
    highest = from[i] > highest ? from[i] : highest;
  }
  const float step = 255 / (highest - lowest);
  sluice_array bytes{};
  auto* to = sluice::allocate<uint8_t>(sample, bytes, shape);
#pragma omp simd
  for (size_t i = 0; i < count; ++i) {
    const float value = ((from[i] - lowest) * step) + 0.499F;
    to[i] = static_cast<uint8_t>(static_cast<int32_t>(value > 0 ? value : 0));  // which a NaN is not
  }
  return bytes;
}

/// In bytes, from up to four taps for each pixel.
template <class T>
sluice_array small_picture(const sluice_array& picture, size_t bytes, const sluice_sample& sample) {
  const int64_t planes = picture.rank == 3 && picture.shape[0] >= 3 ? 3 : 1;
  const int64_t height = picture.shape[picture.rank - 2];
  const int64_t width = picture.shape[picture.rank - 1];
  const double side = std::clamp(std::sqrt(static_cast<double>(bytes) / static_cast<double>(planes)), 32.0, 128.0);
  const double scale = std::min(1.0, side / static_cast<double>(std::max(height, width)));
  const auto scaled = [&](int64_t extent) {
    return std::max<int64_t>(1, std::llround(scale * static_cast<double>(extent)));
  };
  const int64_t rows = scaled(height);
  const int64_t columns = scaled(width);
  // Where fewer than two pixels fall on one, the nearest is good enough.
  const auto taps = [&](int64_t place, int64_t from, int64_t to) {
    if (scale > 0.5) return std::array{((2 * place) + 1) * from / (2 * to), ((2 * place) + 1) * from / (2 * to)};
    return std::array{((4 * place) + 1) * from / (4 * to), ((4 * place) + 3) * from / (4 * to)};
  };
  std::vector<std::array<int64_t, 2>> across(columns);
  for (int64_t x = 0; x < columns; ++x) across[x] = taps(x, width, columns);
  const std::span means(sluice::allocate<float>(sample, planes * rows * columns), planes * rows * columns);
  for (int64_t line = 0; line < planes * rows; ++line) {
    const auto [upper, lower] = taps(line % rows, height, rows);
    const T* above = static_cast<const T*>(picture.data) + (((line / rows * height) + upper) * width);
    const T* below = above + ((lower - upper) * width);
    float* out = &means[line * columns];
    if (scale > 0.5) {
      for (const auto [left, right] : across) *out++ = static_cast<float>(above[left]);
    } else {
      for (const auto [left, right] : across)
        *out++ = static_cast<float>(above[left] + above[right] + below[left] + below[right]) / 4;
    }
  }
  return as_bytes(means, {planes, rows, columns}, std::is_same_v<T, uint8_t>, sample);
}

/// A picture gets fewer pixels. Any other array keeps its beginning.
inline sluice_array smaller(sluice_array array, size_t bytes, const sluice_sample& sample) {
  constexpr size_t least_bytes = 4096;
  if (array.rank == 2 || array.rank == 3) {
    if (array.dtype == SLUICE_FLOAT32) return small_picture<float>(array, bytes, sample);
    if (array.dtype == SLUICE_FLOAT64) return small_picture<double>(array, bytes, sample);
    if (array.dtype == SLUICE_INT16) return small_picture<int16_t>(array, bytes, sample);
    if (array.dtype == SLUICE_UINT8) return small_picture<uint8_t>(array, bytes, sample);
  }
  if (array.rank == 0) return array;
  const size_t for_each = sluice::bytes_of(array) / array.shape[0];
  array.shape[0] =
      std::clamp<int64_t>(static_cast<int64_t>(std::max(bytes, least_bytes) / for_each), 1, array.shape[0]);
  return array;
}

inline Shrunk shrink(sluice_sample& sample, int64_t input_count, const sluice::Fields& texts, size_t bytes) {
  constexpr size_t most_of_a_text = 2000;
  Shrunk kept{.texts = texts};
  for (auto& [name, value] : kept.texts) {
    size_t end = std::min(value.size(), most_of_a_text);
    while (end > 0 && (value[end] & 0xC0) == 0x80) --end;  // not within a character
    value.resize(end);
  }
  size_t whole = 0;
  for (int64_t i = 0; i < input_count; ++i) whole += sluice::bytes_of(sluice::input_of(sample, i));
  for (int64_t i = 0; i < input_count; ++i) {
    const sluice_array& given = sluice::input_of(sample, i);
    const bool fits = whole <= bytes || sluice::bytes_of(given) == 0;
    const sluice_array& own = kept.arrays.emplace_back(fits ? given : smaller(given, bytes / input_count, sample));
    kept.is_smaller |= sluice::bytes_of(own) != sluice::bytes_of(given) || own.dtype != given.dtype;
  }
  if (sample.target.dtype == 0) return kept;
  // A class for each pixel is as large as the picture, and nothing shows it.
  const bool is_map = whole > bytes && sample.target.dtype == SLUICE_INT64 && sample.target.rank > 1;
  kept.arrays.push_back(is_map ? sluice::make_array(static_cast<const int64_t*>(sample.target.data), {1, 1})
                               : sample.target);
  kept.is_smaller |= is_map;
  return kept;
}

}  // namespace served
