#pragma once

#include <sluice/layers.hpp>

namespace detector {

/// A 3x3 convolution, batch norm and ReLU.
class Block {
 public:
  Block(const sluice::Context& context, const std::string& name, int64_t inputs, int64_t outputs, int64_t stride = 1)
      : name_(name + ".conv"), norm_(context, name + ".norm", outputs), stride_(stride) {
    const double bound = 1 / std::sqrt(9.0 * static_cast<double>(inputs));
    weight_ = declare(context, name_ + ".weight", sluice::uniform({outputs, inputs, 3, 3}, -bound, bound));
  }

  sluice::Tensor operator()(const sluice::Pass& pass, const sluice::Tensor& x) const {
    using namespace sluice;
    return relu(norm_(pass, pass.layer(name_, call<"aten::conv2d">(x, weight_, none, stride_, 1))));
  }

 private:
  std::string name_;
  sluice::BatchNorm norm_;
  int64_t stride_;
  sluice::Tensor weight_;
};

}  // namespace detector
