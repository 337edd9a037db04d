// Resizing images and masks.
#pragma once

#include "size.hpp"

namespace images {

/// Bilinear with antialiasing, as Pillow does it. `planes` is [channels, height, width], and keeps its type.
sluice::Tensor resized(const sluice::Tensor& planes, Size size);

/// Which of `from_count` pixels lies under the middle of pixel `at` of `count`.
inline int64_t nearest(int64_t at, int64_t count, int64_t from_count) {
  return ((2 * at) + 1) * from_count / (2 * count);
}

/// Takes the nearest pixel, as Pillow does. A mask too small to be hit keeps one pixel, so its instance is not lost.
void resize_mask(const uint8_t* from, Size from_size, uint8_t* into, Size size);

}  // namespace images
