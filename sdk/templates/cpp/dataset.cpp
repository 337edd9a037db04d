// A dataset of points, labelled by the side of a line that they lie on.
#include <sluice/sluice.hpp>

using namespace sluice;

struct Example : Dataset {
  explicit Example(const Context& context) {
    count = context.integer("count");
    classes = {"below", "above"};
  }

  // Runs on several threads at once. Throw BadInput for a sample that cannot be read.
  static void read(sluice_sample& sample) {
    Random random(sample.index);
    auto* point = allocate<float>(sample, sample.input, {2});
    for (int i = 0; i < 2; ++i) point[i] = static_cast<float>(random.uniform());
    *allocate<int64_t>(sample, sample.target, {}) = point[1] > point[0] ? 1 : 0;
  }
};

SLUICE_PLUGIN(Example, .name = "example", .help = "Points on either side of a line",
              .options = {{"count", SLUICE_VALUE_INT, "500", "How many points", 1, 1e9}})
