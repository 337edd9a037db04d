#include <sluice/layers.hpp>
#include <sluice/losses.hpp>

namespace {

using namespace sluice;

class Mlp : public Model {
 public:
  explicit Mlp(const Context& context)
      : head_(context.run()),
        layers_(context, element_count(input_shape(context.run())), context.integers("hidden"), head_.width()) {
    loss_name = head_.loss_name();
    is_static = true;
  }

  void forward(const Pass& pass) const {
    const Tensor x = to(pass.inputs(), SLUICE_FLOAT32);
    pass.output("embedding", x);  // a hidden layer would learn the labels, the wrong ones too
    head_(pass, layers_(pass, x));
  }

 private:
  Head head_;
  Perceptron layers_;
};

}  // namespace

SLUICE_PLUGIN(Mlp, .name = "mlp", .help = "Linear layers with ReLU between them, on the flattened input",
              .options = {
                  {"hidden", SLUICE_VALUE_INTS, "[256, 128, 100]", "The width of each hidden layer", 1, 1 << 20}})
