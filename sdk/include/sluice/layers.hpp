// Layers with PyTorch's parameter names and initial values.
#pragma once

#include <cmath>

#include "functions.hpp"
#include "model.hpp"

namespace sluice {

/// A weight of `shape`, whose first extent is the outputs, and its bias.
struct Affine {
  Affine(const Context& context, std::string layer, const Shape& shape) : name(std::move(layer)) {
    const double bound = std::sqrt(static_cast<double>(shape[0]) / static_cast<double>(element_count(shape)));
    weight = declare(context, name + ".weight", uniform(shape, -bound, bound));
    bias = declare(context, name + ".bias", uniform({shape[0]}, -bound, bound));
  }

  std::string name;
  Tensor weight;
  Tensor bias;
};

struct Linear : Affine {
  Linear(const Context& context, std::string layer, int64_t inputs, int64_t outputs)
      : Affine(context, std::move(layer), {outputs, inputs}) {}
  Tensor operator()(const Pass& pass, const Tensor& x) const {
    return pass.layer(name, call<"aten::linear">(x, weight, bias));
  }
};

/// Padded so that an odd `window` keeps the image's size.
struct Conv2d : Affine {
  Conv2d(const Context& context, std::string layer, int64_t inputs, int64_t outputs, int64_t window)
      : Affine(context, std::move(layer), {outputs, inputs, window, window}) {}
  Tensor operator()(const Pass& pass, const Tensor& x) const {
    return pass.layer(name, call<"aten::conv2d">(x, weight, bias, 1, weight.size(2) / 2));
  }
};

/// A batch with one value per channel has no variance. Batch norm then uses its running statistics and leaves them be.
inline bool has_batch_statistics(const Tensor& x) { return x.numel() > x.size(1); }

struct BatchNorm {
  BatchNorm(const Context& context, std::string layer, int64_t channels)
      : name(std::move(layer)),
        weight(declare(context, name + ".weight", ones({channels}))),
        bias(declare(context, name + ".bias", zeros({channels}))),
        running_mean(declare(context, name + ".running_mean", zeros({channels}), SLUICE_BUFFER)),
        running_var(declare(context, name + ".running_var", ones({channels}), SLUICE_BUFFER)),
        batches(declare(context, name + ".num_batches_tracked", zeros({}, SLUICE_INT64), SLUICE_BUFFER)) {}

  Tensor operator()(const Pass& pass, const Tensor& x) const {
    const bool training = pass.training() && has_batch_statistics(x);
    if (training) call<"aten::add_.Scalar">(batches, 1);
    return pass.layer(name,
                      call<"aten::batch_norm">(x, weight, bias, running_mean, running_var, training, 0.1, 1e-5, true));
  }

  std::string name;
  Tensor weight;
  Tensor bias;
  Tensor running_mean;
  Tensor running_var;
  Tensor batches;
};

/// Linear layers "layers.0", "layers.1", ... with ReLU between them.
class Perceptron {
 public:
  Perceptron(const Context& context, int64_t inputs, std::vector<int64_t> hidden, int64_t outputs) {
    hidden.push_back(outputs);
    for (const int64_t width : hidden) {
      layers_.emplace_back(context, text("layers.", layers_.size()), std::exchange(inputs, width), width);
    }
  }
  Tensor operator()(const Pass& pass, Tensor x) const {
    x = x.rank() == 1 ? unsqueeze(x, 1) : flatten(x, 1);
    for (const Linear& layer : layers_) x = layer(pass, &layer == layers_.data() ? x : relu(x));
    return x;
  }

 private:
  std::vector<Linear> layers_;
};

}  // namespace sluice
