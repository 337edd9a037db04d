// What the geometric transforms share: an image and its masks are all stacks of planes, and must move together.
#pragma once

#include <sluice/boxes.hpp>

#include "size.hpp"

namespace images {

inline Size size_of_image(const sluice_sample& sample) {
  if (sample.input.rank != 2 && sample.input.rank != 3)
    throw sluice::BadInput("it needs an image, not an input of ", sluice::shape_of(sample.input));
  return {sample.input.shape[sample.input.rank - 2], sample.input.shape[sample.input.rank - 1]};
}

/// Whether the target has a class for each pixel. Refuses one that is a picture of another size, which could not
/// follow.
inline bool has_pixel_target(const sluice_sample& sample) {
  const sluice_array& target = sample.target;
  if (target.dtype == 0 || target.rank < 2) return false;
  const Size size{target.shape[target.rank - 2], target.shape[target.rank - 1]};
  if (size == size_of_image(sample)) return true;
  if (size.height == 1 || size.width == 1) return false;
  throw sluice::BadInput("its target of ", sluice::shape_of(target), " cannot be moved along with its image of ",
                         sluice::shape_of(sample.input),
                         "; store both at one height and width, or remove flip, crop and resize");
}

/// Rebuilds `picture` so that pixel (y, x) comes from (rows[y], columns[x]). Places outside the picture give `outside`.
inline void remap(const sluice_sample& sample, sluice_array& picture, const std::vector<int64_t>& rows,
                  const std::vector<int64_t>& columns, int outside = 0) {
  const sluice_array from = picture;
  const Size size{from.shape[from.rank - 2], from.shape[from.rank - 1]};
  const int64_t planes = sluice::element_count(sluice::shape_of(from).first(from.rank - 2));
  picture.shape[from.rank - 2] = std::ssize(rows);
  picture.shape[from.rank - 1] = std::ssize(columns);
  void* fresh = sluice::allocate<char>(sample, static_cast<int64_t>(sluice::bytes_of(picture)));
  picture.data = fresh;
  const auto move = [&]<class Pixel>(Pixel padding) {
    auto* out = static_cast<Pixel*>(fresh);
    for (int64_t plane = 0; plane < planes; ++plane) {
      for (const int64_t y : rows) {
        const bool inside = y >= 0 && y < size.height;
        const Pixel* row =
            static_cast<const Pixel*>(from.data) + (((plane * size.height) + (inside ? y : 0)) * size.width);
        for (const int64_t x : columns) *out++ = inside && x >= 0 && x < size.width ? row[x] : padding;
      }
    }
  };
  switch (sluice::bytes_per_element(from.dtype)) {
    case 1: move(static_cast<uint8_t>(outside)); break;
    case 2: move(static_cast<int16_t>(outside)); break;
    case 4: move(static_cast<float>(outside)); break;
    default: move(static_cast<int64_t>(outside));
  }
}

/// Remaps the image, its masks, its frame, and its target if that has a class for each pixel, which has no label
/// outside. `rows` and `columns` each go in steps of 1 or -1.
inline void remap_all(sluice_sample& sample, const std::vector<int64_t>& rows, const std::vector<int64_t>& columns) {
  if (has_pixel_target(sample)) remap(sample, sample.target, rows, columns, SLUICE_NO_LABEL);
  if (sample.masks.dtype != 0) remap(sample, sample.masks, rows, columns);
  remap(sample, sample.input, rows, columns);
  if (rows.empty() || columns.empty()) return;
  const auto along = [](const std::vector<int64_t>& places) {
    const auto first = static_cast<double>(places.front());
    return places.back() < places.front() ? std::pair(-1.0, first + 1) : std::pair(1.0, -first);
  };
  const auto [x_scale, x_offset] = along(columns);
  const auto [y_scale, y_offset] = along(rows);
  sluice::move_frame(sample, {{x_scale, 0, x_offset, 0, y_scale, y_offset}});
}

/// `count` places from `first`, in steps of `step`.
inline std::vector<int64_t> places(int64_t first, int64_t count, int64_t step = 1) {
  std::vector<int64_t> all(count);
  for (int64_t i = 0; i < count; ++i) all[i] = first + (i * step);
  return all;
}

}  // namespace images
