// One photo's labels: a row for each object, in fractions of the photo's size.
#pragma once

#include "boxes/photo_set.hpp"

namespace yolo {

inline constexpr size_t max_label_bytes = size_t{64} << 20U;

/// Without their ends, which may be of any system.
std::vector<std::string_view> lines_of(std::string_view contents);
std::vector<std::string_view> words_of(std::string_view line);

/// A box's id is its line. A polygon gives the box around it, and keypoints are passed over.
std::vector<boxes::Box> parse_labels(std::string_view contents, int64_t classes, bool has_keypoints);

}  // namespace yolo
