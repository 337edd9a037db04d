// COCO's shapes as pixels, agreeing with pycocotools. Masks are row-major bytes; drawing only sets them.
#pragma once

#include "images/size.hpp"

namespace coco {

/// `corners` is x0, y0, x1, y1 ...
void draw_polygon(std::span<const double> corners, images::Size size, uint8_t* mask);
/// Lengths of runs that go down the columns, starting with background.
void draw_runs(std::span<const int64_t> runs, images::Size size, uint8_t* mask);
/// The runs in the string form of RLE.
std::vector<int64_t> unpack_runs(std::string_view packed);

}  // namespace coco
