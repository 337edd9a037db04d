#include "images/padding.hpp"
#include "images/resize_sample.hpp"

namespace {

using namespace sluice;

class Letterbox : public Transform {
 public:
  explicit Letterbox(const Context& context) : run_(context.run()), size_(images::read_size(context)) {
    follows_boxes = true;
  }

  void apply(sluice_sample& sample, Random& /*random*/, bool /*training*/) const {
    const images::Size from = images::size_of_image(sample);
    if (from.pixels() == 0) throw BadInput("its image has no pixels");
    const double scale = std::min(static_cast<double>(size_.height) / static_cast<double>(from.height),
                                  static_cast<double>(size_.width) / static_cast<double>(from.width));
    const auto scaled = [&](int64_t side) {
      return std::max<int64_t>(1, std::llround(scale * static_cast<double>(side)));
    };
    const images::Size fitted{scaled(from.height), scaled(from.width)};
    images::resize_all(sample, fitted);
    if (fitted == size_) return;
    images::cut_or_pad(sample, images::places((fitted.height - size_.height) / 2, size_.height),
                       images::places((fitted.width - size_.width) / 2, size_.width), run_);
  }

 private:
  const sluice_run& run_;
  images::Size size_;
};

}  // namespace

SLUICE_PLUGIN(
    Letterbox, .name = "letterbox",
    .help = "Fits the whole image into one size, in its own proportions, with masks and boxes; the rest is zero",
    .options = {{"size", SLUICE_VALUE_INTS, nullptr, "[height, width] of the result", 1, 8192}})
