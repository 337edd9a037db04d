#include "data/photo.hpp"

#include <cmath>

namespace sluice {
namespace {

/// Whether no pixel of a channel differs by more than `tolerance` from its first. Pixels from all over the photo are
/// tried first, so that a plain sky or ground does not have to be walked through.
template <class Value>
bool is_even(const Value* values, const PhotoLayout& layout, float tolerance) {
  const int64_t pixels = layout.height * layout.width;
  for (const int64_t stride : {(pixels / 17) | 1, int64_t{1}}) {
    for (int64_t channel = 0; channel < layout.channels; ++channel) {
      const auto first = static_cast<float>(values[layout.place_of(channel, 0)]);
      for (int64_t pixel = stride; pixel < pixels; pixel += stride) {
        if (std::abs(static_cast<float>(values[layout.place_of(channel, pixel)]) - first) > tolerance) return false;
      }
    }
  }
  return true;
}

/// Averaging a cell's pixels takes noise away and leaves a picture, however faint. So this compares the variance
/// between the cells of a grid with that of the pixels.
bool is_only_noise(const uint8_t* values, const PhotoLayout& layout) {
  constexpr int64_t cells_across = 4;
  constexpr double most_between_cells = 0.1;
  const auto pixels = static_cast<double>(layout.height * layout.width);
  double between_cells = 0;
  double total = 0;
  for (int64_t channel = 0; channel < layout.channels; ++channel) {
    std::array<std::pair<int64_t, int64_t>, cells_across * cells_across> cells{};  // a sum and a count
    int64_t sum = 0;
    int64_t squares = 0;
    for (int64_t y = 0; y < layout.height; ++y) {
      for (int64_t x = 0; x < layout.width; ++x) {
        const int64_t value = values[layout.place_of(channel, (y * layout.width) + x)];
        auto& cell = cells[(y * cells_across / layout.height * cells_across) + (x * cells_across / layout.width)];
        cell = {cell.first + value, cell.second + 1};
        sum += value;
        squares += value * value;
      }
    }
    const double mean = static_cast<double>(sum) / pixels;
    total += static_cast<double>(squares) - (pixels * mean * mean);
    for (const auto& [own, count] : cells)
      between_cells += static_cast<double>(count) * std::pow((static_cast<double>(own) / count) - mean, 2);
  }
  return between_cells <= most_between_cells * total;
}

}  // namespace

PhotoLayout::PhotoLayout(std::span<const int64_t> shape)
    : channels_last(shape.size() == 3 && shape[2] <= 4 && shape[0] > 4) {
  if (shape.size() == 2) std::tie(height, width) = std::pair(shape[0], shape[1]);
  if (shape.size() != 3) return;
  channels = shape[channels_last ? 2 : 0];
  height = shape[channels_last ? 0 : 1];
  width = shape[channels_last ? 1 : 2];
}

bool is_blank_photo(const sluice_array& input) {
  constexpr int64_t least_side = 4;
  constexpr float most_noise = 16;
  const PhotoLayout layout(shape_of(input));
  if (std::min(layout.height, layout.width) < least_side) return false;
  // Floats may have any scale, so only rounding is allowed for.
  if (const auto* floats = static_cast<const float*>(input.data); input.dtype == SLUICE_FLOAT32)
    return is_even(floats, layout, 1e-5F * std::abs(floats[0]));
  const auto* bytes = static_cast<const uint8_t*>(input.data);
  return input.dtype == SLUICE_UINT8 && is_even(bytes, layout, most_noise) &&
         (is_even(bytes, layout, 0) || is_only_noise(bytes, layout));
}

}  // namespace sluice
