// What the geometric transforms share: an image and its masks are all stacks of planes, and must move together.
#pragma once

#include <sluice/data.hpp>

#include "decode.hpp"

namespace images {

inline Size size_of_image(const sluice_sample& sample) {
  if (sample.input.rank != 2 && sample.input.rank != 3)
    throw sluice::BadInput("it needs an image, not an input of ", sluice::shape_of(sample.input));
  return {sample.input.shape[sample.input.rank - 2], sample.input.shape[sample.input.rank - 1]};
}

/// The image, its masks, and its target if that has a class for each pixel.
inline std::vector<sluice_array*> pictures_in(sluice_sample& sample) {
  std::vector<sluice_array*> pictures{&sample.input};
  if (sample.masks.dtype != 0) pictures.push_back(&sample.masks);
  if (sample.target.rank == 2 && Size{sample.target.shape[0], sample.target.shape[1]} == size_of_image(sample))
    pictures.push_back(&sample.target);
  return pictures;
}

/// Rebuilds `picture` so that pixel (y, x) comes from (rows[y], columns[x]). Places outside the picture give zero.
inline void remap(const sluice_sample& sample, sluice_array& picture, const std::vector<int64_t>& rows,
                  const std::vector<int64_t>& columns) {
  const sluice_array from = picture;
  const Size size{from.shape[from.rank - 2], from.shape[from.rank - 1]};
  picture.shape[from.rank - 2] = std::ssize(rows);
  picture.shape[from.rank - 1] = std::ssize(columns);
  void* fresh = sluice::allocate<char>(sample, static_cast<int64_t>(sluice::bytes_of(picture)));
  picture.data = fresh;
  const auto move = [&]<class Pixel>(Pixel zero) {
    auto* out = static_cast<Pixel*>(fresh);
    for (int64_t plane = 0; plane < (from.rank == 3 ? from.shape[0] : 1); ++plane) {
      for (const int64_t y : rows) {
        const bool inside = y >= 0 && y < size.height;
        const Pixel* row =
            static_cast<const Pixel*>(from.data) + (((plane * size.height) + (inside ? y : 0)) * size.width);
        for (const int64_t x : columns) *out++ = inside && x >= 0 && x < size.width ? row[x] : zero;
      }
    }
  };
  switch (sluice::bytes_per_element(from.dtype)) {
    case 1: move(uint8_t{}); break;
    case 2: move(int16_t{}); break;
    case 4: move(float{}); break;
    default: move(int64_t{});
  }
}

/// `count` places from `first`, in steps of `step`.
inline std::vector<int64_t> places(int64_t first, int64_t count, int64_t step = 1) {
  std::vector<int64_t> all(count);
  for (int64_t i = 0; i < count; ++i) all[i] = first + (i * step);
  return all;
}

}  // namespace images
