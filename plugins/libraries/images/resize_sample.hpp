// Resizing a sample: its image smoothly, and whatever labels its pixels to the nearest one.
#pragma once

#include <sluice/functions.hpp>

#include "planes.hpp"
#include "resizing.hpp"

namespace images {

inline std::vector<int64_t> nearest_places(int64_t from_count, int64_t count) {
  std::vector<int64_t> all(count);
  for (int64_t i = 0; i < count; ++i) all[i] = nearest(i, count, from_count);
  return all;
}

/// Bytes stay bytes, and any other image becomes float32.
inline void resize_all(sluice_sample& sample, Size size) {
  using namespace sluice;
  const Size from = size_of_image(sample);
  if (size == from) return;
  if (size.pixels() > max_pixels) throw BadInput("it would grow past the limit of ", max_pixels, " pixels");
  if (has_pixel_target(sample)) {
    remap(sample, sample.target, nearest_places(from.height, size.height), nearest_places(from.width, size.width));
  }
  if (const sluice_array masks = sample.masks; masks.dtype != 0) {
    auto* out = allocate<uint8_t>(sample, sample.masks, {masks.shape[0], size.height, size.width});
    for (int64_t i = 0; i < masks.shape[0]; ++i) {
      resize_mask(static_cast<const uint8_t*>(masks.data) + (i * from.pixels()), from, out + (i * size.pixels()), size);
    }
  }
  sluice_array& input = sample.input;
  Tensor planes =
      Tensor::copy_of(input.data, {input.rank == 3 ? input.shape[0] : 1, from.height, from.width}, input.dtype);
  planes = contiguous(resized(input.dtype == SLUICE_UINT8 ? planes : to(planes, SLUICE_FLOAT32), size));
  void* copied =
      std::memcpy(allocate<char>(sample, static_cast<int64_t>(planes.bytes())), planes.data(), planes.bytes());
  const Shape shape = planes.shape();
  input = make_array(copied, planes.dtype(), std::span(shape).last(input.rank));
  move_frame(sample, Motion::scale(static_cast<double>(size.width) / static_cast<double>(from.width),
                                   static_cast<double>(size.height) / static_cast<double>(from.height)));
}

}  // namespace images
