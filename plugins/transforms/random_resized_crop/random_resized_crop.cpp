#include <cmath>

#include "images/resize_sample.hpp"

namespace {

using namespace sluice;
using images::Size;

struct Range {
  double least;
  double most;

  double draw(Random& random) const { return least + ((most - least) * random.uniform()); }
};

Range read_range(const Context& context, const char* name) {
  const std::vector<double> ends = context.reals(name);
  if (ends.size() != 2 || ends[0] > ends[1]) throw BadInput('"', name, "\" must be [least, most], not ", ends);
  return {ends[0], ends[1]};
}

struct Window {
  int64_t top;
  int64_t left;
  Size size;
};

/// Halves go to the even number, as in torchvision.
int64_t rounded(double length) { return std::llrint(length); }

Window middle_of(Size image, Size size) {
  return {rounded((image.height - size.height) / 2.0), rounded((image.width - size.width) / 2.0), size};
}

/// The image's shape, scaled until it just covers `size`.
Size covering(Size image, Size size) {
  if (size.height * image.width >= size.width * image.height)
    return {size.height, image.width * size.height / image.height};
  return {image.height * size.width / image.width, size.width};
}

void cut_out(sluice_sample& sample, const Window& window) {
  images::remap_all(sample, images::places(window.top, window.size.height),
                    images::places(window.left, window.size.width));
}

class RandomResizedCrop : public Transform {
 public:
  explicit RandomResizedCrop(const Context& context)
      : size_(images::read_size(context)), scale_(read_range(context, "scale")), ratio_(read_range(context, "ratio")) {
    follows_boxes = true;
  }

  void apply(sluice_sample& sample, Random& random, bool training) const {
    const Size image = images::size_of_image(sample);
    if (image.pixels() == 0) throw BadInput("its image has no pixels");
    // Resizing leaves only these two types, so a window that happens to need none would make a batch of mixed types.
    if (sample.input.dtype != SLUICE_UINT8 && sample.input.dtype != SLUICE_FLOAT32) {
      throw BadInput("it takes uint8 or float32 images, not ", dtype_name(sample.input.dtype),
                     "; put normalize before it");
    }
    if (training) {
      cut_out(sample, draw_window(image, random));
      images::resize_all(sample, size_);
    } else {
      const Size cover = covering(image, size_);
      images::resize_all(sample, cover);
      cut_out(sample, middle_of(cover, size_));
    }
  }

 private:
  Window draw_window(Size image, Random& random) const {
    constexpr int tries = 10;
    const Range log_ratio{std::log(ratio_.least), std::log(ratio_.most)};
    for (int i = 0; i < tries; ++i) {
      const double area = static_cast<double>(image.pixels()) * scale_.draw(random);
      const double ratio = std::exp(log_ratio.draw(random));
      const Size size{rounded(std::sqrt(area / ratio)), rounded(std::sqrt(area * ratio))};
      if (size.pixels() == 0 || size.height > image.height || size.width > image.width) continue;
      return {random.below(image.height - size.height + 1), random.below(image.width - size.width + 1), size};
    }
    return largest_window(image);
  }

  /// In the middle, with proportions that `ratio` allows.
  Window largest_window(Size image) const {
    const Size size{std::clamp<int64_t>(rounded(image.width / ratio_.least), 1, image.height),
                    std::clamp<int64_t>(rounded(image.height * ratio_.most), 1, image.width)};
    return {(image.height - size.height) / 2, (image.width - size.width) / 2, size};
  }

  Size size_;
  Range scale_;
  Range ratio_;
};

}  // namespace

SLUICE_PLUGIN(
    RandomResizedCrop, .name = "random_resized_crop",
    .help = "Resizes a window of random area and proportions, with masks and boxes; outside training, the middle",
    .options = {{"size", SLUICE_VALUE_INTS, nullptr, "[height, width] of the result", 1, 8192},
                {"scale", SLUICE_VALUE_FLOATS, "[0.08, 1]",
                 "[least, most] share of the image's area that the window has", 0, 1},
                {"ratio", SLUICE_VALUE_FLOATS, "[0.75, 1.3333333333333333]",
                 "[least, most] of the window's width over its height", 0.001, 1000}})
