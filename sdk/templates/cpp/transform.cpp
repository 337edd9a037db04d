// A transform that darkens training images at random.
#include <sluice/sluice.hpp>

using namespace sluice;

struct Example : Transform {
  explicit Example(const Context& context) : strength(context.real("strength")) {
    follows_boxes = true;  // no pixel moves; one that moves them must call move_frame
  }

  // Draw only from `random`: it depends on the seed, the epoch and the sample, so runs repeat.
  void apply(sluice_sample& sample, Random& random, bool training) const {
    if (sample.input.dtype != SLUICE_UINT8) throw BadInput("it needs bytes; put it before normalize");
    if (!training) return;
    const double factor = 1 - (strength * random.uniform());
    const int64_t count = element_count(shape_of(sample.input));
    const auto* from = static_cast<const uint8_t*>(sample.input.data);
    auto* darker = allocate<uint8_t>(sample, count);  // the dataset's own memory must stay as it is
    for (int64_t i = 0; i < count; ++i) darker[i] = static_cast<uint8_t>(from[i] * factor);
    sample.input.data = darker;
  }

  double strength;
};

SLUICE_PLUGIN(Example, .name = "example", .help = "Darkens training images at random",
              .options = {{"strength", SLUICE_VALUE_FLOAT, "0.1", "The most that is taken away", 0, 1}})
