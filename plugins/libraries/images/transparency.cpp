#include "transparency.hpp"

#include <numeric>

#include "formats.hpp"

namespace images {
namespace {

/// Alpha compositing (Porter and Duff's "over") of interleaved pixels, whose last channel is the alpha.
template <class Value>
class Layer {
 public:
  explicit Layer(const Decoded& image)
      : values_(image.pixels.data<Value>(), image.pixels.numel()),
        colours_(image.pixels.size(2) - 1),
        is_premultiplied_(image.is_premultiplied) {}

  /// For an alpha that is the same everywhere. Some programs leave it at 0 for a picture that is meant to be seen.
  bool is_opaque() const {
    const float alpha = alpha_of(values_.data());
    return alpha == 1 || (alpha == 0 && std::ranges::any_of(values_, [](Value value) { return value != 0; }));
  }

  /// The first of white, black and grey that leaves nine tenths of the picture visible.
  float contrasting_background() const {
    double all = 0;
    double light = 0;
    double dark = 0;
    for (size_t at = 0; at < values_.size(); at += colours_ + 1) {
      const Value* pixel = &values_[at];
      const float alpha = alpha_of(pixel);
      const float level = std::accumulate(pixel, pixel + colours_, 0.0F) / (full * static_cast<float>(colours_));
      const float white = is_premultiplied_ ? alpha : 1;
      all += alpha;
      light += level > 0.8F * white ? alpha : 0;
      dark += level < 0.2F * white ? alpha : 0;
    }
    if (light <= all / 10) return 1;
    return dark <= all / 10 ? 0 : 128.0F / 255;
  }

  /// `colours` holds the pixels without their alpha. Returns whether any has changed.
  bool lay_on(float background, Value* colours) const {
    bool has_changed = false;
    for (size_t at = 0; at < values_.size(); at += colours_ + 1, colours += colours_) {
      const float alpha = alpha_of(&values_[at]);
      if (alpha == 1) continue;
      for (Value& value : std::span(colours, colours_)) {
        const float shown = (value * (is_premultiplied_ ? 1 : alpha)) + (background * full * (1 - alpha));
        const auto stored = static_cast<Value>(is_bytes ? std::min(shown + 0.5F, full) : shown);
        has_changed |= std::exchange(value, stored) != stored;
      }
    }
    return has_changed;
  }

 private:
  static constexpr bool is_bytes = std::is_same_v<Value, uint8_t>;
  static constexpr float full = is_bytes ? 255 : 1;

  float alpha_of(const Value* pixel) const { return std::clamp(pixel[colours_] / full, 0.0F, 1.0F); }

  std::span<const Value> values_;
  size_t colours_;
  bool is_premultiplied_;
};

template <class Value>
bool flatten_as(Decoded& image, std::string_view background) {
  const Decoded with_alpha = image;
  const Layer<Value> layer(with_alpha);
  const bool varies = drop_last_channel(image.pixels);
  if (background == "none" || (!varies && layer.is_opaque())) return false;
  const float named = background == "white" ? 1 : 0;
  return layer.lay_on(background == "auto" ? layer.contrasting_background() : named, image.pixels.data<Value>());
}

}  // namespace

bool flatten(Decoded& image, std::string_view background) {
  if (image.pixels.size(2) % 2 != 0) return false;
  return image.pixels.dtype() == SLUICE_UINT8 ? flatten_as<uint8_t>(image, background)
                                              : flatten_as<float>(image, background);
}

}  // namespace images
