// An optimizer: an optimization that holds the optimizer seam. This one steps by the sign of the momentum.
#include <sluice/sluice.hpp>

using namespace sluice;

struct Example : Optimization {
  explicit Example(const Context& context) : beta(context.real("beta")) {
    replace(context, SLUICE_SEAM_OPTIMIZER, sized<sluice_optimizer_seam>(this, callback<&Example::step>));
  }

  void step(const sluice_update* update) const {
    for (int64_t i = 0; i < update->count; ++i) {
      sluice_tensor* state = nullptr;  // zeros at first; the host keeps it in checkpoints
      check(update->state(update->self, i, "momentum", &state));
      const Tensor momentum = Tensor::borrow(state);
      call<"aten::lerp_.Scalar">(momentum, Tensor::borrow(update->gradients[i]), 1 - beta);
      call<"aten::sub_.Tensor">(Tensor::borrow(update->parameters[i]), call<"aten::sign">(momentum), update->lr);
    }
  }

  double beta;
};

SLUICE_PLUGIN(Example, .name = "example", .help = "Steps by the sign of the momentum", .accuracy = SLUICE_APPROXIMATE,
              .options = {{"beta", SLUICE_VALUE_FLOAT, "0.9", "How much of the momentum is kept", 0, 1}})
