#include <limits>
#include <map>
#include <sluice/functions.hpp>
#include <sluice/listener.hpp>

namespace {

using namespace sluice;

/// The values of PyTorch's MinMaxObserver(dtype=torch.qint8), for each layer's activations in training.
class Observer : public Signal {
 public:
  explicit Observer(const Context& context) : device_(context.run().device) {}

  void on_layer(const Event& event) {
    const Tensor activation = event.activation();
    if (event.training == 0 || activation.numel() == 0) return;
    const std::vector<Tensor> seen = call_all<"aten::aminmax">(to(activation, SLUICE_FLOAT32));
    auto& [low, high] = ranges_[event.name];
    low = low ? call<"aten::minimum">(low, seen[0]) : seen[0];
    high = high ? call<"aten::maximum">(high, seen[1]) : seen[1];

    const auto constant = [&](double value) { return Tensor::constant(value, SLUICE_FLOAT32, device_); };
    const Tensor below_zero = call<"aten::clamp_max">(low, 0.0);
    const Tensor span = call<"aten::clamp_min">(high, 0.0) - below_zero;
    const Tensor scale = call<"aten::maximum">(span / constant(255), constant(std::numeric_limits<float>::epsilon()));
    const Tensor zero_point =
        call<"aten::clamp">(constant(-128) - call<"aten::round">(below_zero / scale), -128.0, 127.0);
    const std::string prefix = text("observer.", event.name);
    event.per_step(prefix + ".min", low);
    event.per_step(prefix + ".max", high);
    event.per_step(prefix + ".scale", scale);
    event.per_step(prefix + ".zero_point", zero_point);
  }

  /// For each layer: its name, a zero byte, and two floats.
  std::string save() const {
    std::string bytes;
    for (const auto& [name, range] : ranges_)
      bytes += text(name, '\0', to_bytes(to_vector<float>(call<"aten::stack">(range))));
    return bytes;
  }

  void load(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::string name(bytes.substr(0, bytes.find('\0')));
      const std::vector<float> range = from_bytes<float>(bytes.substr(name.size() + 1, 2 * sizeof(float)));
      for (size_t i = 0; i < 2; ++i) ranges_[name][i] = to(Tensor::copy_of(&range.at(i), {}, SLUICE_FLOAT32), device_);
      bytes.remove_prefix(name.size() + 1 + (2 * sizeof(float)));
    }
  }

 private:
  Device device_;
  std::map<std::string, std::array<Tensor, 2>> ranges_;
};

}  // namespace

SLUICE_PLUGIN(Observer, .name = "observer",
              .help = "Each layer's activation range so far, with its int8 scale and zero point, as metrics")
