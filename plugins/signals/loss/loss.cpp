#include <sluice/listener.hpp>

namespace {

struct Loss : sluice::Signal {
  static void on_batch(const sluice::Event& event) {
    if (event.slot(SLUICE_TARGETS)) event.per_sample("loss", event.model_output("loss"));
  }
};

}  // namespace

SLUICE_PLUGIN(Loss, .name = "loss", .help = "Each sample's loss")
