// One photo's labels: a row for each object, in fractions of the photo's size.
#pragma once

#include "boxes/photo_set.hpp"

namespace yolo {

inline constexpr size_t max_label_bytes = size_t{64} << 20U;
inline constexpr int64_t most_classes = 100'000;

/// Without their ends, which may be of any system.
std::vector<std::string_view> lines_of(std::string_view contents);
/// Those that are not blank, trimmed.
std::vector<std::string> filled_lines_of(std::string_view contents);
std::vector<std::string_view> words_of(std::string_view line);

/// Whether a path is absolute here or on Windows.
bool is_absolute_somewhere(std::string_view path);

/// Whether a row, with its class, is a polygon. Others have a box, and then perhaps keypoints or the id of a track.
bool is_polygon(const std::vector<std::string_view>& words, bool has_keypoints);

/// The numbers of a row, after its class, that put its box at `place`. A polygon moves and stretches with its box.
/// Keypoints stay.
std::string moved_row(std::string_view row, const sluice::Rect& place, bool has_keypoints);
/// Likewise for a new row. In a file of polygons it is one too, and its keypoints are marked as not labelled.
std::string new_row(const sluice::Rect& place, bool as_polygon, int64_t keypoint_numbers);

/// A box's id is its line. A polygon gives the box around it, and keypoints are passed over.
std::vector<boxes::Box> parse_labels(std::string_view contents, int64_t classes, bool has_keypoints);

}  // namespace yolo
