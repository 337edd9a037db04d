// A sample as a small JPEG.
#pragma once

#include <optional>
#include <sluice/boxes.hpp>
#include <string>

namespace sluice {

inline bool is_picture(const sluice_array& input) { return input.rank == 2 || input.rank == 3; }

/// A data URL, with the sample's masks drawn in. For one `instance`, it shows only that mask, and moves in on it.
std::string picture_url(const sluice_sample& sample, std::optional<int64_t> instance);

/// The whole photo, or the surroundings of `focus`, and which of the photo's pixels that covers. The page draws boxes.
std::pair<std::string, Rect> photo_url(const sluice_sample& sample, const std::optional<Rect>& focus);

}  // namespace sluice
