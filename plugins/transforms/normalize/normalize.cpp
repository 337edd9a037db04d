#include <sluice/data.hpp>

namespace {

using namespace sluice;

class Normalize : public Transform {
 public:
  explicit Normalize(const Context& context) : means_(context.reals("mean")), deviations_(context.reals("std")) {
    follows_boxes = true;
    if (means_.empty() || means_.size() != deviations_.size())
      throw BadInput(R"("mean" and "std" need equally many numbers)");
  }

  void apply(sluice_sample& sample, Random& /*random*/, bool /*training*/) const {
    const sluice_array from = sample.input;
    const int64_t channels = std::ssize(means_);
    // A grey image is repeated, as broadcasting does in PyTorch.
    const bool is_repeated = channels > 1 && from.rank == 3 && from.shape[0] == 1;
    if (channels > 1 && !is_repeated && (from.rank == 0 || from.shape[0] != channels)) {
      throw BadInput("it has ", channels, " means, but the input is ", shape_of(from),
                     "; give one, or one for each channel");
    }
    const int64_t each = element_count(shape_of(from)) / (is_repeated ? 1 : channels);
    auto* out = allocate<float>(sample, channels * each);
    sample.input = make_array(out, SLUICE_FLOAT32, shape_of(from));
    if (is_repeated) sample.input.shape[0] = channels;
    const auto scale = [&](const auto* values, float range) {
      for (int64_t c = 0; c < channels; ++c) {
        const auto mean = static_cast<float>(means_[c]);
        const auto deviation = static_cast<float>(deviations_[c]);
        const auto* plane = values + (is_repeated ? 0 : c * each);
        float* into = out + (c * each);
#pragma omp simd
        for (int64_t i = 0; i < each; ++i) into[i] = ((static_cast<float>(plane[i]) / range) - mean) / deviation;
      }
    };
    switch (from.dtype) {
      case SLUICE_UINT8: scale(static_cast<const uint8_t*>(from.data), 255); break;
      case SLUICE_FLOAT32: scale(static_cast<const float*>(from.data), 1); break;
      case SLUICE_INT64: scale(static_cast<const int64_t*>(from.data), 1); break;
      default: throw BadInput("it cannot take ", dtype_name(from.dtype), " inputs");
    }
  }

 private:
  std::vector<double> means_;
  std::vector<double> deviations_;
};

}  // namespace

SLUICE_PLUGIN(Normalize, .name = "normalize",
              .help = "(value - mean) / std for each channel, where bytes count as value / 255",
              .options = {{"mean", SLUICE_VALUE_FLOATS, "[0.485, 0.456, 0.406]",
                           "One number, or one for each channel; ImageNet's by default"},
                          {"std", SLUICE_VALUE_FLOATS, "[0.229, 0.224, 0.225]", "Likewise", 1e-30, 1e30}})
