#include "masks.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace coco {
namespace {

using sluice::BadInput;

/// Outlines are traced on a grid this much finer than the pixels.
constexpr int64_t fineness = 5;
constexpr int64_t middle = fineness / 2;
constexpr double max_coordinate = 1e6;

struct Point {
  int64_t x;
  int64_t y;
};

/// Towards zero after adding a half. It is not the nearest integer below zero, but it is what COCO's masks have.
int64_t to_grid(double value) { return static_cast<int64_t>(std::trunc(value + 0.5)); }

/// The grid points from one corner to the next, in steps along the longer axis.
class Edge {
 public:
  Edge(Point a, Point b) : steep_(std::abs(b.y - a.y) > std::abs(b.x - a.x)) {
    if (steep_) {
      std::swap(a.x, a.y);
      std::swap(b.x, b.y);
    }
    if (a.x > b.x) std::swap(a, b);
    start_ = a;
    length_ = b.x - a.x;
    slope_ = length_ == 0 ? 0 : static_cast<double>(b.y - a.y) / static_cast<double>(length_);
  }

  int64_t leftmost() const { return std::min(at(0).x, at(length_).x); }
  int64_t rightmost() const { return std::max(at(0).x, at(length_).x); }

  /// The upper end of the step between `x` and `x + 1`, which must both be on the edge. Searching for it keeps the
  /// cost apart from the edge's length.
  int64_t y_of_crossing(int64_t x) const {
    int64_t after = x + 1 - start_.x;
    if (steep_) {
      const auto is_before = [&](int64_t step) { return slope_ > 0 ? at(step).x <= x : at(step).x > x; };
      after = *std::ranges::partition_point(std::views::iota(int64_t{1}, length_ + 1), is_before);
    }
    return std::min(at(after - 1).y, at(after).y);
  }

 private:
  Point at(int64_t step) const {
    const int64_t across = to_grid(static_cast<double>(start_.y) + (slope_ * static_cast<double>(step)));
    return steep_ ? Point{across, start_.x + step} : Point{start_.x + step, across};
  }

  bool steep_;
  Point start_{};  ///< with x along the longer axis
  int64_t length_ = 0;
  double slope_ = 0;
};

void fill_down_columns(int64_t begin, int64_t end, images::Size size, uint8_t* mask) {
  for (int64_t x = begin / size.height; x * size.height < end; ++x) {
    const int64_t top = x * size.height;
    for (int64_t y = std::max<int64_t>(begin - top, 0); y < std::min(end - top, size.height); ++y)
      mask[(y * size.width) + x] = 1;
  }
}

}  // namespace

void draw_polygon(std::span<const double> corners, images::Size size, uint8_t* mask) {
  if (!std::ranges::all_of(corners, [](double value) { return std::abs(value) <= max_coordinate; })) {
    throw BadInput("a coordinate is beyond the limit of ", max_coordinate);
  }
  const size_t count = corners.size() / 2;
  const auto corner = [&](size_t i) {
    return Point{to_grid(fineness * corners[2 * (i % count)]), to_grid(fineness * corners[(2 * (i % count)) + 1])};
  };
  // Wherever the outline crosses the middle of a pixel column, inside and outside change places from there down.
  std::vector<int64_t> crossings;
  for (size_t i = 0; i < count; ++i) {
    const Edge edge(corner(i), corner(i + 1));
    const int64_t first = (std::max<int64_t>(edge.leftmost(), 0) + middle) / fineness;
    const int64_t end = std::min((edge.rightmost() + middle) / fineness, size.width);
    for (int64_t column = first; column < end; ++column) {
      const int64_t row = (edge.y_of_crossing((column * fineness) + middle) + middle) / fineness;
      crossings.push_back((column * size.height) + std::clamp<int64_t>(row, 0, size.height));
    }
  }
  std::ranges::sort(crossings);
  crossings.push_back(size.height * size.width);
  for (size_t i = 0; i + 1 < crossings.size(); i += 2) fill_down_columns(crossings[i], crossings[i + 1], size, mask);
}

void draw_runs(std::span<const int64_t> runs, images::Size size, uint8_t* mask) {
  int64_t at = 0;
  for (size_t i = 0; i < runs.size(); at += runs[i++]) {
    if (runs[i] < 0 || runs[i] > (size.height * size.width) - at)
      throw BadInput("the counts of its RLE add up to more than the ", size, " pixels of its image");
    if (i % 2 == 1) fill_down_columns(at, at + runs[i], size, mask);
  }
}

std::vector<int64_t> unpack_runs(std::string_view packed) {
  // Each character, counted from '0', has five bits of a signed number and a sixth that says more follow. From the
  // fourth run on, the number is the difference from the run two before.
  std::vector<int64_t> runs;
  int64_t value = 0;
  int64_t unit = 1;
  for (const char character : packed) {
    const int digit = character - '0';
    if (digit < 0 || digit >= 64 || unit > int64_t{1} << 35U) throw BadInput("its RLE string is damaged");
    value += digit % 32 * unit;
    unit *= 32;
    if (digit >= 32) continue;
    if (digit >= 16) value -= unit;
    runs.push_back(value + (runs.size() > 2 ? runs[runs.size() - 2] : 0));
    if (runs.back() < 0 || runs.back() > images::max_pixels) throw BadInput("its RLE string is damaged");
    value = 0;
    unit = 1;
  }
  if (unit != 1) throw BadInput("its RLE string is cut short");
  return runs;
}

}  // namespace coco
