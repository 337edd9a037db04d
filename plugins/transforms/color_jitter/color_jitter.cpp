#include <cmath>

#include "images/planes.hpp"

namespace {

using namespace sluice;

/// One plane, or three for red, green and blue, changed in place. Bytes are rounded down after each adjustment, as
/// torchvision does it.
template <class Pixel>
class Picture {
 public:
  Picture(Pixel* values, int64_t channels, int64_t pixels) : values_(values), channels_(channels), pixels_(pixels) {}

  void scale_brightness(double factor) const { blend_with(0, factor); }

  void scale_contrast(double factor) const {
    double sum = 0;
    for (int64_t i = 0; i < pixels_; ++i) sum += channels_ == 1 ? values_[i] : grey(i);
    blend_with(static_cast<float>(sum / static_cast<double>(pixels_)), factor);
  }

  void scale_saturation(double factor) const {
    if (channels_ == 1) return;
    for (int64_t i = 0; i < pixels_; ++i) {
      const float level = grey(i);
      for (int channel = 0; channel < 3; ++channel) at(channel, i) = blended(at(channel, i), level, factor);
    }
  }

  /// A pixel keeps its highest and lowest value, which is to keep its value and saturation in HSV.
  void turn_hue(double turns) const {
    if (channels_ == 1) return;
    const auto shift = static_cast<float>(6 * turns);
    for (int64_t i = 0; i < pixels_; ++i) {
      const std::array<float, 3> colour{value(0, i), value(1, i), value(2, i)};
      const auto strongest = std::ranges::max_element(colour) - colour.begin();
      const float highest = colour[strongest];
      const float chroma = highest - std::ranges::min(colour);
      if (chroma == 0) continue;
      // In sixths of a turn, with red at 0, green at 2 and blue at 4.
      const float lean = (colour[(strongest + 1) % 3] - colour[(strongest + 2) % 3]) / chroma;
      const float hue = static_cast<float>(2 * strongest) + lean + shift;
      for (int channel = 0; channel < 3; ++channel) {
        // A channel is full within one sixth of its own hue, and gone beyond two.
        const float around = std::abs(hue - static_cast<float>(2 * channel));
        const float distance = std::min(around, std::abs(6 - around));
        at(channel, i) = from_hsv(highest - (chroma * std::clamp(distance - 1, 0.0F, 1.0F)));
      }
    }
  }

 private:
  static constexpr bool is_byte = std::is_same_v<Pixel, uint8_t>;
  static constexpr float white = is_byte ? 255 : 1;

  Pixel& at(int channel, int64_t i) const { return values_[(channel * pixels_) + i]; }
  float value(int channel, int64_t i) const { return at(channel, i); }
  /// ITU-R 601's luma.
  Pixel grey(int64_t i) const {
    return static_cast<Pixel>((0.2989F * value(0, i)) + (0.587F * value(1, i)) + (0.114F * value(2, i)));
  }

  /// torchvision finds hues among floats, and gives each byte an equal share of their range on the way back.
  static Pixel from_hsv(float level) { return static_cast<Pixel>(is_byte ? level * (255.999F / 255) : level); }

  static Pixel blended(float own, float other, double factor) {
    const float mixed = (static_cast<float>(factor) * own) + (static_cast<float>(1 - factor) * other);
    return static_cast<Pixel>(std::min(std::max(mixed, 0.0F), white));
  }

  void blend_with(float level, double factor) const {
    for (Pixel& own : std::span(values_, channels_ * pixels_)) own = blended(own, level, factor);
  }

  Pixel* values_;
  int64_t channels_;
  int64_t pixels_;
};

enum Adjustment { brightness, contrast, saturation, hue, adjustment_count };

class ColorJitter : public Transform {
 public:
  explicit ColorJitter(const Context& context)
      : amounts_{context.real("brightness"), context.real("contrast"), context.real("saturation"),
                 context.real("hue")} {
    follows_boxes = true;
    if (std::ranges::max(amounts_) == 0)
      throw BadInput(R"(it would change nothing; set "brightness", "contrast", "saturation" or "hue")");
  }

  void apply(sluice_sample& sample, Random& random, bool training) const {
    const int64_t pixels = images::size_of_image(sample).pixels();
    const int64_t channels = sample.input.rank == 3 ? sample.input.shape[0] : 1;
    if (channels != 1 && channels != 3)
      throw BadInput("it needs an image with 1 or 3 channels, not an input of ", shape_of(sample.input));
    require_colours(sample.input);
    if (!training) return;
    if (sample.input.dtype == SLUICE_UINT8) {
      jitter(Picture(writable_input<uint8_t>(sample), channels, pixels), random);
    } else {
      jitter(Picture(writable_input<float>(sample), channels, pixels), random);
    }
  }

 private:
  /// Anything beyond black and white would be cut off.
  static void require_colours(const sluice_array& image) {
    if (image.dtype == SLUICE_UINT8) return;
    if (image.dtype != SLUICE_FLOAT32)
      throw BadInput("it takes uint8 or float32 images, not ", dtype_name(image.dtype));
    constexpr float rounding = 1e-4F;  // resizing may leave white a little above 1
    for (const float value : std::span(static_cast<const float*>(image.data), element_count(shape_of(image)))) {
      if (value >= -rounding && value <= 1 + rounding) continue;
      throw BadInput("it needs floats from 0 to 1, but the image holds ", value,
                     "; put it before normalize, or after a normalize that brings the values into that range");
    }
  }

  template <class Pixel>
  static Pixel* writable_input(sluice_sample& sample) {
    auto* copy = allocate<Pixel>(sample, element_count(shape_of(sample.input)));
    std::memcpy(copy, sample.input.data, bytes_of(sample.input));
    sample.input.data = copy;
    return copy;
  }

  double draw(Adjustment adjustment, Random& random) const {
    const double amount = amounts_[adjustment];
    const double least = adjustment == hue ? -amount : std::max(0.0, 1 - amount);
    const double most = adjustment == hue ? amount : 1 + amount;
    return least + ((most - least) * random.uniform());
  }

  template <class Pixel>
  void jitter(const Picture<Pixel>& picture, Random& random) const {
    std::array order{brightness, contrast, saturation, hue};
    for (int i = adjustment_count - 1; i > 0; --i) std::swap(order[i], order[random.below(i + 1)]);
    for (const Adjustment adjustment : order) {
      // Drawn even if unused, so that switching one adjustment on leaves the others as they were.
      const double by = draw(adjustment, random);
      if (amounts_[adjustment] == 0) continue;
      if (adjustment == brightness) picture.scale_brightness(by);
      if (adjustment == contrast) picture.scale_contrast(by);
      if (adjustment == saturation) picture.scale_saturation(by);
      if (adjustment == hue) picture.turn_hue(by);
    }
  }

  std::array<double, adjustment_count> amounts_;
};

}  // namespace

SLUICE_PLUGIN(ColorJitter, .name = "color_jitter",
              .help = "Changes the colours of training images by random amounts, in a random order",
              .options = {{"brightness", SLUICE_VALUE_FLOAT, "0", "Its factor lies within this much of 1", 0, 100},
                          {"contrast", SLUICE_VALUE_FLOAT, "0", "Its factor lies within this much of 1", 0, 100},
                          {"saturation", SLUICE_VALUE_FLOAT, "0", "Its factor lies within this much of 1", 0, 100},
                          {"hue", SLUICE_VALUE_FLOAT, "0", "The most that it turns either way, in turns", 0, 0.5}})
