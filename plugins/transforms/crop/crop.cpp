#include "images/image.hpp"
#include "images/planes.hpp"

namespace {

using namespace sluice;

class Crop : public Transform {
 public:
  explicit Crop(const Context& context)
      : size_(images::read_size(context)), padding_(context.integer("padding")), random_(context.flag("random")) {}

  void apply(sluice_sample& sample, Random& random, bool training) const {
    const images::Size from = images::size_of_image(sample);
    const images::Size size = size_ == images::Size{} ? from : size_;
    const auto window = [&](int64_t have, int64_t want) {
      const int64_t slack = have + (2 * padding_) - want;
      return images::places((training && random_ && slack > 0 ? random.below(slack + 1) : slack / 2) - padding_, want);
    };
    const std::vector<int64_t> rows = window(from.height, size.height);
    const std::vector<int64_t> columns = window(from.width, size.width);
    for (sluice_array* picture : images::pictures_in(sample)) images::remap(sample, *picture, rows, columns);
  }

 private:
  images::Size size_;
  int64_t padding_;
  bool random_;
};

}  // namespace

SLUICE_PLUGIN(Crop, .name = "crop",
              .help = "Cuts out a window, masks included: anywhere in training, else in the middle",
              .options = {{"size", SLUICE_VALUE_INTS, "null",
                           "[height, width] of the window; by default the image's own", 1, 8192},
                          {"padding", SLUICE_VALUE_INT, "0", "Zeros added on each side first", 0, 8192},
                          {"random", SLUICE_VALUE_BOOL, "true", "false takes the middle in training too"}})
