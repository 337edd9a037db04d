#include "images/planes.hpp"

namespace {

using namespace sluice;

class Crop : public Transform {
 public:
  explicit Crop(const Context& context)
      : run_(context.run()),
        size_(images::read_size(context)),
        padding_(context.integer("padding")),
        random_(context.flag("random")) {}

  void apply(sluice_sample& sample, Random& random, bool training) const {
    const images::Size from = images::size_of_image(sample);
    const images::Size size = size_ == images::Size{} ? from : size_;
    const auto window = [&](int64_t have, int64_t want) {
      const int64_t slack = have + (2 * padding_) - want;
      return images::places((training && random_ && slack > 0 ? random.below(slack + 1) : slack / 2) - padding_, want);
    };
    const std::vector<int64_t> rows = window(from.height, size.height);
    const std::vector<int64_t> columns = window(from.width, size.width);
    images::remap_all(sample, rows, columns);
    const bool is_padded =
        rows.front() < 0 || rows.back() >= from.height || columns.front() < 0 || columns.back() >= from.width;
    if (is_padded && takes_instances(sample)) mark_padding(sample, from, rows, columns);
  }

 private:
  /// A dataset may give no masks at all for an image without instances.
  bool takes_instances(const sluice_sample& sample) const {
    if (sample.target.dtype != 0) return false;
    return sample.masks.dtype != 0 || (run_.data != nullptr && run_.data->task == SLUICE_SEGMENTATION);
  }

  /// Adds a mask without a label over all that lies outside the image, which would otherwise count as background.
  static void mark_padding(sluice_sample& sample, images::Size image, const std::vector<int64_t>& rows,
                           const std::vector<int64_t>& columns) {
    const sluice_array before = sample.masks;
    const int64_t count = before.dtype != 0 ? before.shape[0] : 0;
    auto* out = allocate<uint8_t>(sample, sample.masks, {count + 1, std::ssize(rows), std::ssize(columns)});
    out = std::copy_n(static_cast<const uint8_t*>(before.data), count * rows.size() * columns.size(), out);
    for (const int64_t y : rows) {
      for (const int64_t x : columns) *out++ = y < 0 || y >= image.height || x < 0 || x >= image.width ? 1 : 0;
    }
    const auto extended = [&](const int64_t* values, int64_t last) {
      auto* all = allocate<int64_t>(sample, count + 1);
      std::copy_n(values, count, all);
      all[count] = last;
      return all;
    };
    sample.instance_ids = extended(sample.instance_ids, -1);
    sample.instance_classes = extended(sample.instance_classes, SLUICE_NO_LABEL);
  }

  const sluice_run& run_;
  images::Size size_;
  int64_t padding_;
  bool random_;
};

}  // namespace

SLUICE_PLUGIN(
    Crop, .name = "crop", .help = "Cuts out a window, masks included: anywhere in training, else in the middle",
    .options = {
        {"size", SLUICE_VALUE_INTS, "null", "[height, width] of the window; by default the image's own", 1, 8192},
        {"padding", SLUICE_VALUE_INT, "0", "Zeros added on each side first, which count for no class", 0, 8192},
        {"random", SLUICE_VALUE_BOOL, "true", "false takes the middle in training too"}})
