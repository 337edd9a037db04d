#include <sluice/boxes.hpp>

namespace {

using namespace sluice;

/// Noise with bright boxes in it. A box's brightness is its class, or its value.
class Synthetic : public Dataset {
 public:
  explicit Synthetic(const Context& context) : shape_(context.integers("shape")), random_(context.integer("seed")) {
    if (shape_.size() != 3) throw BadInput("\"shape\" must be [channels, height, width]");
    const std::string asked = context.string("task");
    task = asked == "regression"     ? SLUICE_REGRESSION
           : asked == "detection"    ? SLUICE_DETECTION
           : asked == "segmentation" ? SLUICE_SEGMENTATION
                                     : SLUICE_CLASSIFICATION;
    count = context.integer("count");
    levels_ = context.integer("classes");
    for (int64_t i = 0; task != SLUICE_REGRESSION && i < levels_; ++i) classes.push_back(text(i));
  }

  void read(sluice_sample& sample) const {
    Random random = random_.fork(sample.index);
    const int64_t pixels = shape_[1] * shape_[2];
    auto* image = allocate<uint8_t>(sample, sample.input, {shape_[0], shape_[1], shape_[2]});
    for (int64_t at = 0; at < shape_[0] * pixels; at += 8) {
      const uint64_t noise = random.next() & 0x1f1f1f1f1f1f1f1fU;
      std::memcpy(image + at, &noise, std::min<int64_t>(8, (shape_[0] * pixels) - at));
    }
    if (task == SLUICE_DETECTION) {
      paint_objects(random, image, sample);
      return;
    }
    const bool segments = task == SLUICE_SEGMENTATION;
    const int64_t boxes = segments ? random.below(max_boxes) : 1;
    uint8_t* masks = segments ? allocate<uint8_t>(sample, sample.masks, {boxes, shape_[1], shape_[2]}) : nullptr;
    auto* ids_and_levels = allocate<int64_t>(sample, 2 * max_boxes);
    int64_t* levels = ids_and_levels + max_boxes;
    for (int64_t box = 0; box < boxes; ++box) {
      ids_and_levels[box] = (sample.index * max_boxes) + box;
      levels[box] = segments ? 1 + random.below(levels_ - 1) : random.below(levels_);
      paint_box(random, levels[box], image, segments ? masks + (box * pixels) : nullptr);
    }
    sample.instance_ids = ids_and_levels;
    sample.instance_classes = levels;
    if (task == SLUICE_CLASSIFICATION) sample.target = make_array(levels, {});
    if (task == SLUICE_REGRESSION)
      *allocate<float>(sample, sample.target, {1}) = static_cast<float>(*levels) / static_cast<float>(levels_);
  }

  /// A sample is made from these few numbers alone.
  Identity identify(int64_t index) {
    recipe_ = {static_cast<int64_t>(random_.fork(index).next()), shape_[0], shape_[1], shape_[2], levels_, task};
    return {.target = std::as_bytes(std::span(recipe_)), .input = std::as_bytes(std::span(recipe_))};
  }

 private:
  static constexpr int64_t max_boxes = 4;

  void paint_box(Random& random, int64_t level, uint8_t* image, uint8_t* mask) const {
    const int64_t height = (shape_[1] + 1) / 2;
    const int64_t width = (shape_[2] + 1) / 2;
    const int64_t top = random.below(shape_[1] - height + 1);
    const int64_t left = random.below(shape_[2] - width + 1);
    if (mask != nullptr) std::fill_n(mask, shape_[1] * shape_[2], 0);
    for (int64_t y = top; y < top + height; ++y) {
      for (int64_t c = 0; c < shape_[0]; ++c)
        std::fill_n(image + (((c * shape_[1]) + y) * shape_[2]) + left, width, 255 * (level + 1) / levels_);
      if (mask != nullptr) std::fill_n(mask + (y * shape_[2]) + left, width, 1);
    }
  }

  /// Each quarter of the image may hold one.
  void paint_objects(Random& random, uint8_t* image, sluice_sample& sample) const {
    auto* boxes = allocate<sluice_box>(sample, max_boxes);
    sample.boxes = boxes;
    const auto stretch = [&](int64_t extent, int64_t half) {
      const int64_t room = std::max<int64_t>(extent / 2, 1);
      const int64_t length = room - random.below((room + 1) / 2);
      const int64_t first = (half * (extent / 2)) + random.below(room - length + 1);
      return std::pair(first, first + length);
    };
    for (int64_t quarter = 0; quarter < max_boxes; ++quarter) {
      if (random.below(2) == 0) continue;
      const auto [top, bottom] = stretch(shape_[1], quarter / 2);
      const auto [left, right] = stretch(shape_[2], quarter % 2);
      const int64_t level = random.below(levels_);
      for (int64_t line = 0; line < shape_[0] * shape_[1]; ++line) {
        if (line % shape_[1] >= top && line % shape_[1] < bottom)
          std::fill_n(image + (line * shape_[2]) + left, right - left, 255 * (level + 1) / levels_);
      }
      boxes[sample.box_count++] = {static_cast<double>(left),
                                   static_cast<double>(top),
                                   static_cast<double>(right),
                                   static_cast<double>(bottom),
                                   quarter,
                                   level};
    }
  }

  Shape shape_;
  Random random_;
  int64_t levels_;
  std::array<int64_t, 6> recipe_{};
};

}  // namespace

SLUICE_PLUGIN(Synthetic, .name = "synthetic",
              .help = "Made-up images of boxes, for trying things out without any files",
              .options = {{"count", SLUICE_VALUE_INT, "512", "How many samples", 1, 1e10},
                          {"shape", SLUICE_VALUE_INTS, "[1, 16, 16]", "[channels, height, width]", 1, 4096},
                          {"classes", SLUICE_VALUE_INT, "4", "How many classes", 2, 1e5},
                          {"task", SLUICE_VALUE_STRING, R"("classification")", "What to learn", 0, 0,
                           "classification|regression|segmentation|detection"},
                          {"seed", SLUICE_VALUE_INT, "0", "Another seed gives other images", 0, 0x1p63}})
