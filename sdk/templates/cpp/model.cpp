// A model with one hidden layer. The host owns the parameters, backward and the optimizer.
#include <sluice/sluice.hpp>

using namespace sluice;

struct Example : Model {
  explicit Example(const Context& context)
      : head(context.run()),
        hidden(context, "hidden", element_count(input_shape(context.run())), context.integer("width")),
        out(context, "out", context.integer("width"), head.width()) {
    loss_name = head.loss_name();
  }

  void forward(const Pass& pass) const {
    const Tensor x = call<"aten::gelu">(hidden(pass, flatten(pass.inputs(), 1)));
    head(pass, out(pass, x));  // hands over the answers, and a loss for each sample
  }

  Head head;
  Linear hidden;
  Linear out;
};

SLUICE_PLUGIN(Example, .name = "example", .help = "One hidden layer with GELU",
              .options = {{"width", SLUICE_VALUE_INT, "64", "Units in the hidden layer", 1, 65536}})
