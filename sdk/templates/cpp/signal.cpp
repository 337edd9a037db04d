// A signal that records the entropy of each sample's prediction.
#include <sluice/sluice.hpp>

using namespace sluice;

struct Example : Signal {
  // The tensors may be on a GPU. Recording one never waits for it.
  static void on_batch(const Event& event) {
    const Tensor probabilities = softmax(event.model_output("logits"), 1);
    event.per_sample("entropy", sum(call<"aten::special_entr">(probabilities), 1));
  }
};

SLUICE_PLUGIN(Example, .name = "example", .help = "The entropy of each sample's prediction")
