// A model written with torch::nn. It links LibTorch, so it must be rebuilt when the host's LibTorch changes.
#include <torch/nn/modules/activation.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/linear.h>

#include <sluice/native.hpp>
#include <sluice/sluice.hpp>

struct Example : sluice::Model {
  explicit Example(const sluice::Context& context) : head(context.run()) {
    const int64_t inputs = sluice::element_count(sluice::input_shape(context.run()));
    const int64_t width = context.integer("width");
    net = torch::nn::Sequential(torch::nn::Flatten(), torch::nn::Linear(inputs, width), torch::nn::GELU(),
                                torch::nn::Linear(width, head.width()));
    sluice::declare(context, *net);
    loss_name = head.loss_name();
  }

  void forward(const sluice::Pass& pass) {
    net->train(pass.training());
    head(pass, sluice::from_aten(net->forward(sluice::to_aten(pass.inputs()))));
  }

  sluice::Head head;
  torch::nn::Sequential net;
};

SLUICE_PLUGIN(Example, .name = "example", .help = "One hidden layer with GELU",
              .options = {{"width", SLUICE_VALUE_INT, "64", "Units in the hidden layer", 1, 65536}})
