#include "images/resize_sample.hpp"

namespace {

using namespace sluice;

class Resize : public Transform {
 public:
  explicit Resize(const Context& context)
      : size_(images::read_size(context)), shorter_(context.has("shorter") ? context.integer("shorter") : 0) {
    follows_boxes = true;
    if (context.has("size") == context.has("shorter")) throw BadInput(R"(give it either "size" or "shorter")");
  }

  void apply(sluice_sample& sample, Random& /*random*/, bool /*training*/) const {
    const images::Size from = images::size_of_image(sample);
    const int64_t side = std::min(from.height, from.width);
    if (shorter_ != 0 && side == 0) throw BadInput("its image has no pixels");
    const images::Size size =
        shorter_ == 0 ? size_ : images::Size{from.height * shorter_ / side, from.width * shorter_ / side};
    images::resize_all(sample, size);
  }

 private:
  images::Size size_;
  int64_t shorter_;
};

}  // namespace

SLUICE_PLUGIN(Resize, .name = "resize", .help = "Resizes the image smoothly, and its masks to the nearest pixel",
              .options = {{"size", SLUICE_VALUE_INTS, "null", "[height, width]", 1, 8192},
                          {"shorter", SLUICE_VALUE_INT, "null",
                           "The length of the shorter side, keeping the proportions; follow it with crop", 1, 8192}})
