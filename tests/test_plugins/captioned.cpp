// A dataset of three named inputs: a picture, and a caption with its mask. Its tests have the same formulas.
#include <sluice/sluice.hpp>

using namespace sluice;

struct Captioned : Dataset {
  explicit Captioned(const Context& context) : longest(context.integer("longest")), varies(context.flag("varies")) {
    count = context.integer("count");
    classes = {"a", "b", "c"};
    task = context.flag("multi_label") ? SLUICE_MULTI_LABEL : SLUICE_CLASSIFICATION;
    inputs = {{"picture"}, {"tokens", varies, 11}, {"mask", varies}};
  }

  void read(sluice_sample& sample) const {
    const int64_t index = sample.index;
    auto* picture = allocate<uint8_t>(sample, input_of(sample, 0), {3, 6, 6});
    for (int64_t i = 0; i < int64_t{3} * 6 * 6; ++i) picture[i] = static_cast<uint8_t>((index + 1) * i * i % 251);
    const int64_t length = varies ? 1 + (index * index % longest) : longest;
    auto* tokens = allocate<int64_t>(sample, input_of(sample, 1), {length});
    for (int64_t i = 0; i < length; ++i) tokens[i] = (index + (3 * i)) % 11;
    std::fill_n(allocate<uint8_t>(sample, input_of(sample, 2), {length}), length, 1);
    if (task == SLUICE_MULTI_LABEL) {
      auto* flags = allocate<float>(sample, sample.target, {3});
      for (int64_t i = 0; i < 3; ++i) flags[i] = index % (i + 2) == 0 ? 1 : 0;
    } else {
      *allocate<int64_t>(sample, sample.target, {}) = index % 3;
    }
  }

  int64_t longest;
  bool varies;
};

SLUICE_PLUGIN(Captioned, .name = "captioned",
              .options = {{"count", SLUICE_VALUE_INT, "21"},
                          {"longest", SLUICE_VALUE_INT, "13"},
                          {"varies", SLUICE_VALUE_BOOL, "true"},
                          {"multi_label", SLUICE_VALUE_BOOL, "false"}})
