#include <sluice/listener.hpp>

namespace {

struct Loss : sluice::Signal {
  /// On a device, recording is a copy, and one serves for many batches.
  static void on_batch(const sluice::Event& event) {
    if (!event.slot(SLUICE_TARGETS)) return;
    const sluice::Tensor loss = event.model_output("loss");
    if (loss.on_cpu()) {
      event.per_sample("loss", loss);
    } else {
      event.put_off("loss", loss);
    }
  }

  static void on_held(const sluice::Event& event) { event.per_sample("loss", event.model_output("loss")); }
};

}  // namespace

SLUICE_PLUGIN(Loss, .name = "loss", .help = "Each sample's loss")
