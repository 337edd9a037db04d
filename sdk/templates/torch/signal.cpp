// A signal written with ATen. It links LibTorch, so it must be rebuilt when the host's LibTorch changes.
#include <ATen/ops/special_entr.h>

#include <sluice/native.hpp>
#include <sluice/sluice.hpp>

struct Example : sluice::Signal {
  static void on_batch(const sluice::Event& event) {
    const at::Tensor logits = sluice::to_aten(event.model_output("logits"));
    event.per_sample("entropy", sluice::from_aten(at::special_entr(logits.softmax(1)).sum(1)));
  }
};

SLUICE_PLUGIN(Example, .name = "example", .help = "The entropy of each sample's prediction")
