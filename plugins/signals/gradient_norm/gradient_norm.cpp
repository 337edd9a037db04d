#include <map>
#include <sluice/autograd.hpp>
#include <sluice/functions.hpp>
#include <sluice/listener.hpp>

namespace {

using namespace sluice;

class GradientNorm : public Signal {
 public:
  explicit GradientNorm(const Context& context) {
    for (const sluice_parameter* parameter : parameters(context.run())) {
      if (parameter->role == SLUICE_TRAINABLE)
        layers_[text("gradient_norm.", parameter->layer)].push_back(Tensor::borrow(parameter->tensor));
    }
  }

  void on_gradients(const Event& event) const {
    for (const auto& [metric, tensors] : layers_) {
      std::vector<Tensor> norms;
      for (const Tensor& tensor : tensors) {
        if (const Tensor slope = gradient(tensor)) norms.push_back(norm(slope));
      }
      if (!norms.empty()) event.per_step(metric, norm(call<"aten::stack">(norms)));
    }
  }

 private:
  std::map<std::string, std::vector<Tensor>> layers_;
};

}  // namespace

SLUICE_PLUGIN(GradientNorm, .name = "gradient_norm", .help = "Each layer's gradient norm, before clipping, as a metric")
