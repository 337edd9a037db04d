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

  void forward(const Pass& pass) const { head_(pass, layers_(pass, to(pass.inputs(), SLUICE_FLOAT32))); }

 private:
  Head head_;
  Perceptron layers_;
};

}  // namespace

SLUICE_PLUGIN(Mlp, .name = "mlp", .help = "Linear layers with ReLU between them, on the flattened input",
              .options = {
                  {"hidden", SLUICE_VALUE_INTS, "[256, 128, 100]", "The width of each hidden layer", 1, 1 << 20}})
