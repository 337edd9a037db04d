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

/// Bytes, from 2×2 taps for each pixel. Other types are stretched from their lowest value to their highest.
template <class T>
sluice_array small_picture(const sluice_array& picture, size_t bytes, const sluice_sample& sample) {
  const int64_t planes = picture.rank == 3 && picture.shape[0] >= 3 ? 3 : 1;
  const int64_t height = picture.shape[picture.rank - 2];
  const int64_t width = picture.shape[picture.rank - 1];
  const double side = std::clamp(std::sqrt(static_cast<double>(bytes) / static_cast<double>(planes)), 32.0, 160.0);
  const double scale = std::min(1.0, side / static_cast<double>(std::max(height, width)));
  const auto scaled = [&](int64_t extent) {
    return std::max<int64_t>(1, std::llround(scale * static_cast<double>(extent)));
  };
  const int64_t rows = scaled(height);
  const int64_t columns = scaled(width);
  const auto taps = [](int64_t place, int64_t from, int64_t to) {
    return std::array{((4 * place) + 1) * from / (4 * to), ((4 * place) + 3) * from / (4 * to)};
  };
  std::vector<std::array<int64_t, 2>> across(columns);
  for (int64_t x = 0; x < columns; ++x) across[x] = taps(x, width, columns);
  std::vector<float> means;
  means.reserve(planes * rows * columns);
  for (int64_t line = 0; line < planes * rows; ++line) {
    const auto [upper, lower] = taps(line % rows, height, rows);
    const T* plane = static_cast<const T*>(picture.data) + (line / rows * height * width);
    for (const auto [left, right] : across) {
      const auto at = [&](int64_t y, int64_t x) { return static_cast<float>(plane[(y * width) + x]); };
      const float mean = (at(upper, left) + at(upper, right) + at(lower, left) + at(lower, right)) / 4;
      means.push_back(std::isfinite(mean) ? mean : 0);
    }
  }
  auto [lowest, highest] = std::ranges::minmax(means);
  if constexpr (std::is_same_v<T, uint8_t>) std::tie(lowest, highest) = std::pair(0.0F, 255.0F);
  const float step = highest > lowest ? 255 / (highest - lowest) : 0;
  sluice_array small{};
  std::ranges::transform(means, sluice::allocate<uint8_t>(sample, small, {planes, rows, columns}),
                         [&](float mean) { return static_cast<uint8_t>(((mean - lowest) * step) + 0.499F); });
  return small;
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
  for (auto& [name, value] : kept.texts) value.resize(std::min(value.size(), most_of_a_text));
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
