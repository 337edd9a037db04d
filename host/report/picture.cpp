#include "report/picture.hpp"

#include <turbojpeg.h>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <sluice/functions.hpp>

namespace sluice {
namespace {

constexpr int64_t longest_side = 160;

/// Of the rows and of the columns: the first, and how many.
using Window = std::array<std::pair<int64_t, int64_t>, 2>;

Tensor planes_of(const sluice_array& array) {
  return Tensor::copy_of(
      array.data, {array.rank == 3 ? array.shape[0] : 1, array.shape[array.rank - 2], array.shape[array.rank - 1]},
      array.dtype);
}

/// A square about twice the mask's size, as far as the image allows.
Window around(const Tensor& mask) {
  Window window;
  for (int axis = 0; axis < 2; ++axis) {
    const auto places = to_vector<int64_t>(call<"aten::nonzero">(call<"aten::amax">(mask, Shape{0, 2 - axis})));
    window[axis] = places.empty() ? std::pair(int64_t{0}, mask.size(1 + axis))
                                  : std::pair(places.front(), places.back() - places.front() + 1);
  }
  const int64_t side = std::max({2 * window[0].second, 2 * window[1].second, int64_t{32}});
  for (int axis = 0; axis < 2; ++axis) {
    auto& [first, count] = window[axis];
    const int64_t fitted = std::min(side, mask.size(1 + axis));
    first = std::clamp<int64_t>(first + ((count - fitted) / 2), 0, mask.size(1 + axis) - fitted);
    count = fitted;
  }
  return window;
}

/// Floats of [1, planes, height, width]. Only a picture with masks is enlarged, so that their outlines stay thin.
Tensor fitted(Tensor planes, const Window& window, bool enlarge, int64_t longest = longest_side) {
  for (int axis = 0; axis < 2; ++axis)
    planes = call<"aten::narrow">(planes, 1 + axis, window[axis].first, window[axis].second);
  const int64_t side = std::max(window[0].second, window[1].second);
  const auto scaled = [&](int64_t extent) {
    return std::max<int64_t>(1, extent * (enlarge ? longest : std::min(side, longest)) / side);
  };
  return call<"aten::adaptive_avg_pool2d">(unsqueeze(to(planes, SLUICE_FLOAT32), 0),
                                           Shape{scaled(window[0].second), scaled(window[1].second)});
}

Tensor with_mask_drawn(const Tensor& picture, const Tensor& mask, int64_t label) {
  static const std::array<std::vector<float>, 6> colours{
      {{255, 214, 0}, {0, 229, 255}, {255, 64, 129}, {118, 255, 3}, {255, 145, 0}, {179, 136, 255}}};
  const Tensor inside = call<"aten::round">(mask);
  const Tensor outline = call<"aten::max_pool2d">(inside, 3, 1, 1) + call<"aten::max_pool2d">(inside * -1, 3, 1, 1);
  const Tensor colour = reshape(Tensor::copy_of(colours.at(label % colours.size())), {3, 1, 1});
  return call<"aten::lerp.Tensor">(picture, colour, call<"aten::maximum">(inside * 0.15, outline));
}

std::string jpeg_url(const Tensor& picture) {
  const Tensor pixels =
      contiguous(to(call<"aten::permute">(call<"aten::round">(picture), Shape{0, 2, 3, 1}), SLUICE_UINT8));
  const bool grey = pixels.size(3) == 1;
  const std::unique_ptr<void, decltype(&tj3Destroy)> encoder(tj3Init(TJINIT_COMPRESS), tj3Destroy);
  tj3Set(encoder.get(), TJPARAM_QUALITY, pixels.size(1) < longest_side / 2 ? 97 : 82);
  tj3Set(encoder.get(), TJPARAM_SUBSAMP, grey ? TJSAMP_GRAY : TJSAMP_444);
  tj3Set(encoder.get(), TJPARAM_OPTIMIZE, 1);
  unsigned char* bytes = nullptr;
  size_t size = 0;
  const int status = tj3Compress8(encoder.get(), pixels.data<uint8_t>(), static_cast<int>(pixels.size(2)), 0,
                                  static_cast<int>(pixels.size(1)), grey ? TJPF_GRAY : TJPF_RGB, &bytes, &size);
  const std::unique_ptr<void, decltype(&tj3Free)> owned(bytes, tj3Free);
  if (status != 0) throw Error("a picture cannot be encoded (", tj3GetErrorStr(encoder.get()), ')');
  namespace bits = boost::archive::iterators;
  using Base64 = bits::base64_from_binary<bits::transform_width<const unsigned char*, 6, 8>>;
  return text("data:image/jpeg;base64,", std::string(Base64(bytes), Base64(bytes + size)),
              std::string((3 - (size % 3)) % 3, '='));
}

/// One or three planes, from 0 to 255.
Tensor levels_of(const sluice_sample& sample) {
  Tensor planes = planes_of(sample.input);
  planes = call<"aten::narrow">(planes, 0, 0, planes.size(0) >= 3 ? 3 : 1);
  if (planes.dtype() != SLUICE_UINT8) {
    planes = call<"aten::nan_to_num">(to(planes, SLUICE_FLOAT32));
    planes = planes - call<"aten::min">(planes);
    planes = planes / (call<"aten::max">(planes) + 1e-30) * 255;
  }
  return planes;
}

}  // namespace

std::pair<std::string, Rect> photo_url(const sluice_sample& sample, const std::optional<Rect>& focus) {
  constexpr int64_t longest_side_of_photo = 256;
  const Rect photo{0, 0, sample.frame.photo_width, sample.frame.photo_height};
  Rect wanted = photo;
  if (focus) {
    const double side =
        std::max(2.4 * std::max(focus->width(), focus->height()), std::max(photo.right, photo.bottom) / 5);
    const auto span = [&](double from, double until, double extent) {
      const double length = std::min(side, extent);
      return std::pair(std::clamp((from + until - length) / 2, 0.0, extent - length), length);
    };
    const auto [x, width] = span(focus->left, focus->right, photo.right);
    const auto [y, height] = span(focus->top, focus->bottom, photo.bottom);
    wanted = Rect::sized(x, y, width, height);
  }
  const Motion to_input = Motion::of(sample.frame);
  const Rect part = to_input(wanted);
  const Rect cut =
      Rect{std::floor(part.left), std::floor(part.top), std::ceil(part.right), std::ceil(part.bottom)}.within(
          input_area(sample));
  const Window window{
      {{std::llround(cut.top), std::llround(cut.height())}, {std::llround(cut.left), std::llround(cut.width())}}};
  return {jpeg_url(fitted(levels_of(sample), window, false, longest_side_of_photo)), to_input.inverse()(cut)};
}

std::string picture_url(const sluice_sample& sample, std::optional<int64_t> instance) {
  const Tensor planes = levels_of(sample);
  std::vector<std::pair<Tensor, int64_t>> masks;
  for (int64_t i = 0; sample.masks.dtype != 0 && i < sample.masks.shape[0]; ++i) {
    const auto* pixels = static_cast<const uint8_t*>(sample.masks.data) + (i * planes.size(1) * planes.size(2));
    if (sample.instance_classes[i] != SLUICE_NO_LABEL && (!instance || *instance == sample.instance_ids[i]))
      masks.emplace_back(planes_of(make_array(pixels, {planes.size(1), planes.size(2)})), sample.instance_classes[i]);
  }
  const Window window =
      instance && !masks.empty() ? around(masks[0].first) : Window{{{0, planes.size(1)}, {0, planes.size(2)}}};
  Tensor picture = fitted(planes, window, !masks.empty());
  for (const auto& [mask, label] : masks) picture = with_mask_drawn(picture, fitted(mask, window, true), label);
  return jpeg_url(picture);
}

}  // namespace sluice
