// A window that may reach beyond its image.
#pragma once

#include "planes.hpp"

namespace images {

/// Adds a mask without a label over all that lies outside the image, which would otherwise count as background.
inline void mark_padding(sluice_sample& sample, Size image, const std::vector<int64_t>& rows,
                         const std::vector<int64_t>& columns) {
  using namespace sluice;
  const sluice_array before = sample.masks;
  const int64_t count = before.dtype != 0 ? before.shape[0] : 0;
  auto* out = allocate<uint8_t>(sample, sample.masks, {count + 1, std::ssize(rows), std::ssize(columns)});
  out = std::copy_n(static_cast<const uint8_t*>(before.data), count * rows.size() * columns.size(), out);
  for (const int64_t y : rows) {
    for (const int64_t x : columns) *out++ = y < 0 || y >= image.height || x < 0 || x >= image.width ? 1 : 0;
  }
  const auto extended = [&](const int64_t* values, int64_t last) {
    auto* all = allocate<int64_t>(sample, count + 1);
    std::copy_n(values, count, all);
    all[count] = last;
    return all;
  };
  sample.instance_ids = extended(sample.instance_ids, -1);
  sample.instance_classes = extended(sample.instance_classes, SLUICE_NO_LABEL);
}

/// As remap_all, for places that ascend. What lies outside the image is zero, and counts for no class.
inline void cut_or_pad(sluice_sample& sample, const std::vector<int64_t>& rows, const std::vector<int64_t>& columns,
                       const sluice_run& run) {
  const Size from = size_of_image(sample);
  remap_all(sample, rows, columns);
  const bool is_padded =
      rows.front() < 0 || rows.back() >= from.height || columns.front() < 0 || columns.back() >= from.width;
  // A dataset may give no masks at all for an image without instances.
  const bool takes_masks = sample.masks.dtype != 0 || (run.data != nullptr && run.data->task == SLUICE_SEGMENTATION);
  if (is_padded && takes_masks && sample.target.dtype == 0) mark_padding(sample, from, rows, columns);
}

}  // namespace images
