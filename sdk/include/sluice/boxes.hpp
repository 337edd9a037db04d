// Boxes, and the frame through which they follow transforms. See boxes.h.
#pragma once

#include <cmath>

#include "data.hpp"
#include "functions.hpp"

namespace sluice {

struct Rect {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;

  static Rect of(const sluice_box& box) { return {box.left, box.top, box.right, box.bottom}; }
  template <class T>
  static Rect at(const T* corners) {
    return {corners[0], corners[1], corners[2], corners[3]};
  }
  static Rect sized(double x, double y, double width, double height) { return {x, y, x + width, y + height}; }

  bool operator==(const Rect&) const = default;
  std::array<double, 4> corners() const { return {left, top, right, bottom}; }
  double width() const { return right - left; }
  double height() const { return bottom - top; }
  double area() const { return width() > 0 && height() > 0 ? width() * height() : 0; }
  /// The part that lies within `other`. It may have no area.
  Rect within(const Rect& other) const {
    return {std::max(left, other.left), std::max(top, other.top), std::min(right, other.right),
            std::min(bottom, other.bottom)};
  }
};

inline double iou(const Rect& a, const Rect& b) {
  const double shared = a.within(b).area();
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

/// As sluice_frame.to_input.
struct Motion {
  std::array<double, 6> m{1, 0, 0, 0, 1, 0};

  static Motion of(const sluice_frame& frame) { return {std::to_array(frame.to_input)}; }
  static Motion scale(double x, double y) { return {{x, 0, 0, 0, y, 0}}; }
  static Motion shift(double x, double y) { return {{1, 0, x, 0, 1, y}}; }

  Motion then(const Motion& next) const {
    const auto [a, b, c, d, e, f] = next.m;
    return {{(a * m[0]) + (b * m[3]), (a * m[1]) + (b * m[4]), (a * m[2]) + (b * m[5]) + c, (d * m[0]) + (e * m[3]),
             (d * m[1]) + (e * m[4]), (d * m[2]) + (e * m[5]) + f}};
  }
  Motion inverse() const {
    const auto [a, b, c, d, e, f] = m;
    const double scale = 1 / ((a * e) - (b * d));
    return {{e * scale, -b * scale, ((b * f) - (c * e)) * scale, -d * scale, a * scale, ((c * d) - (a * f)) * scale}};
  }
  /// The upright box around the moved one.
  Rect operator()(const Rect& box) const {
    const auto ends = [&](double of_x, double of_y, double offset) {
      return std::pair(
          std::min(of_x * box.left, of_x * box.right) + std::min(of_y * box.top, of_y * box.bottom) + offset,
          std::max(of_x * box.left, of_x * box.right) + std::max(of_y * box.top, of_y * box.bottom) + offset);
    };
    const auto [left, right] = ends(m[0], m[1], m[2]);
    const auto [top, bottom] = ends(m[3], m[4], m[5]);
    return {left, top, right, bottom};
  }
};

/// All of a sample's input, which must be an image.
inline Rect input_area(const sluice_sample& sample) {
  const std::span size = shape_of(sample.input).last(2);
  return {0, 0, static_cast<double>(size[1]), static_cast<double>(size[0])};
}

/// For a dataset whose input is the whole photo, at any size.
inline void set_frame(sluice_sample& sample, double photo_width, double photo_height) {
  const Rect input = input_area(sample);
  sample.frame = {.photo_width = photo_width,
                  .photo_height = photo_height,
                  .to_input = {input.right / photo_width, 0, 0, 0, input.bottom / photo_height, 0},
                  .visible = {0, 0, photo_width, photo_height}};
}

/// For a transform that has moved the input's pixels by `motion`. Call it once the input has its new size.
inline void move_frame(sluice_sample& sample, const Motion& motion) {
  sluice_frame& frame = sample.frame;
  if (frame.photo_width == 0) return;
  const Motion whole = Motion::of(frame).then(motion);
  std::ranges::copy(whole.m, frame.to_input);
  std::ranges::copy(Rect::at(frame.visible).within(whole.inverse()(input_area(sample))).corners(), frame.visible);
}

/// `count` places of the last dimension.
inline Tensor columns_of(const Tensor& x, int64_t first, int64_t count) {
  return call<"aten::narrow">(x, -1, first, count);
}

/// Of each sample in `x`, [samples, rows, width], the rows that `places`, [samples, count], names.
inline Tensor rows_at(const Tensor& x, const Tensor& places) {
  return call<"aten::gather">(x, 1, call<"aten::expand">(unsqueeze(places, 2), Shape{-1, -1, x.size(2)}));
}

/// A model's outputs "boxes" and "scores" as float32. Refuses those that are missing or misshapen.
inline std::pair<Tensor, Tensor> candidate_outputs(const Tensor& boxes, const Tensor& scores, int64_t samples) {
  if (!boxes || !scores || scores.rank() != 3 || scores.size(0) != samples || scores.size(1) == 0 ||
      boxes.shape() != Shape{samples, scores.size(1), 4}) {
    const auto shown = [](const Tensor& x) { return x ? text(x.shape()) : "none"; };
    throw BadInput(R"(a detector must give "boxes" of [samples, candidates, 4] and "scores" of [samples, candidates, )",
                   "classes], but gives ", shown(boxes), " and ", shown(scores), "; change the model");
  }
  return {to(detach(boxes), SLUICE_FLOAT32), to(detach(scores), SLUICE_FLOAT32)};
}

/// A model's boxes, [samples, candidates, 4], in the photos' own pixels. `to_photo` is that slot of the batch.
inline Tensor boxes_in_photo(const Tensor& boxes, const Tensor& to_photo) {
  const Tensor rows = reshape(columns_of(to_photo, 0, 6), {-1, 1, 2, 3});
  const Tensor from = unsqueeze(columns_of(boxes, 0, 2), 2) * columns_of(rows, 0, 2);
  const Tensor until = unsqueeze(columns_of(boxes, 2, 2), 2) * columns_of(rows, 0, 2);
  const Tensor offsets = call<"aten::select.int">(rows, 3, 2);
  const Tensor visible = unsqueeze(to_photo, 1);
  const auto place = [&](const Tensor& terms) {
    return call<"aten::clamp.Tensor">(sum(terms, 3) + offsets, columns_of(visible, 6, 2), columns_of(visible, 8, 2));
  };
  return cat({place(call<"aten::minimum">(from, until)), place(call<"aten::maximum">(from, until))}, 2);
}

}  // namespace sluice
