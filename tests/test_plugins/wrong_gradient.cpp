// A model whose own backward function forgets a factor.
#include <sluice/sluice.hpp>

using namespace sluice;

struct WrongGradient : Model {
  explicit WrongGradient(const Context& context)
      : head(context.run()), layer(context, "layer", element_count(input_shape(context.run())), head.width()) {}

  void forward(const Pass& pass) const {
    const Tensor x = layer(pass, flatten(pass.inputs(), 1));
    const Tensor doubled = detach(x) * 2;
    attach_backward(std::array{x}, doubled,
                    [](const Tensor& gradient, const uint8_t* /*wanted*/) { return std::array{gradient}; });
    head(pass, doubled);
  }

  Head head;
  Linear layer;
};

SLUICE_PLUGIN(WrongGradient, .name = "wrong_gradient")
