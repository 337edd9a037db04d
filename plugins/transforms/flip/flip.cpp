#include "images/planes.hpp"

namespace {

using namespace sluice;

class Flip : public Transform {
 public:
  explicit Flip(const Context& context) : horizontal_(context.real("horizontal")), vertical_(context.real("vertical")) {
    follows_boxes = true;
  }

  void apply(sluice_sample& sample, Random& random, bool training) const {
    const images::Size size = images::size_of_image(sample);
    const bool mirror = random.uniform() < horizontal_;
    const bool upend = random.uniform() < vertical_;
    images::has_pixel_target(sample);  // one that cannot follow is refused at once, not by chance
    if (!training || (!mirror && !upend)) return;
    const auto order = [](int64_t count, bool reversed) {
      return reversed ? images::places(count - 1, count, -1) : images::places(0, count);
    };
    images::remap_all(sample, order(size.height, upend), order(size.width, mirror));
  }

 private:
  double horizontal_;
  double vertical_;
};

}  // namespace

SLUICE_PLUGIN(Flip, .name = "flip", .help = "Mirrors training images at random, with masks and boxes",
              .options = {{"horizontal", SLUICE_VALUE_FLOAT, "0.5", "The chance of swapping left and right", 0, 1},
                          {"vertical", SLUICE_VALUE_FLOAT, "0", "The chance of swapping top and bottom", 0, 1}})
