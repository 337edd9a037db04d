// A user's own signal, whose column Sluice knows nothing about. It differs between epochs, so that a mean shows.
#include <sluice/sluice.hpp>

using namespace sluice;

struct Brightness : Signal {
  static void on_batch(const Event& event) {
    const Tensor inputs = event.slot(SLUICE_INPUTS);
    const Tensor brightness = mean(reshape(inputs, {inputs.size(0), -1}), 1) - static_cast<double>(event.epoch);
    event.per_sample("brightness", brightness);
    event.per_step("brightest", call<"aten::max">(brightness));
  }
};

SLUICE_PLUGIN(Brightness, .name = "brightness")
