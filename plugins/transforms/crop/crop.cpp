#include "images/padding.hpp"

namespace {

using namespace sluice;

class Crop : public Transform {
 public:
  explicit Crop(const Context& context)
      : run_(context.run()),
        size_(images::read_size(context)),
        padding_(context.integer("padding")),
        random_(context.flag("random")) {
    follows_boxes = true;
  }

  void apply(sluice_sample& sample, Random& random, bool training) const {
    const images::Size from = images::size_of_image(sample);
    const images::Size size = size_ == images::Size{} ? from : size_;
    const auto window = [&](int64_t have, int64_t want) {
      const int64_t slack = have + (2 * padding_) - want;
      return images::places((training && random_ && slack > 0 ? random.below(slack + 1) : slack / 2) - padding_, want);
    };
    const std::vector<int64_t> rows = window(from.height, size.height);
    const std::vector<int64_t> columns = window(from.width, size.width);
    images::cut_or_pad(sample, rows, columns, run_);
  }

 private:
  const sluice_run& run_;
  images::Size size_;
  int64_t padding_;
  bool random_;
};

}  // namespace

SLUICE_PLUGIN(
    Crop, .name = "crop", .help = "Cuts out a window, with masks and boxes: anywhere in training, else in the middle",
    .options = {
        {"size", SLUICE_VALUE_INTS, "null", "[height, width] of the window; by default the image's own", 1, 8192},
        {"padding", SLUICE_VALUE_INT, "0", "Zeros added on each side first, which count for no class", 0, 8192},
        {"random", SLUICE_VALUE_BOOL, "true", "false takes the middle in training too"}})
