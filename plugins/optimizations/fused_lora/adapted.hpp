// Frozen linear layers that read the same input, with their adapters, as one function with one backward.
#pragma once

#include <sluice/tensor.hpp>

namespace lora {

/// x * weight^T + bias + scale * (x * down^T) * up^T. All are contiguous, and all but the weight are float32.
struct Layer {
  sluice::Tensor weight;
  bool is_transposed;   ///< the weight lies as [inputs, outputs]
  sluice::Tensor bias;  ///< may be empty
  sluice::Tensor down;  ///< empty without an adapter
  sluice::Tensor up;

  int64_t outputs() const { return weight.size(is_transposed ? 1 : 0); }
  int64_t rank() const { return up ? up.size(1) : 0; }
};

struct Group {
  static constexpr size_t most_layers = 3;

  sluice::Tensor x;
  std::vector<Layer> layers;
  double scale;
  /// Each `down` is then the product with it, in either precision, as when each adapter has its own dropout.
  bool is_projected;
};

/// Each layer's output, in the type of x.
std::vector<sluice::Tensor> apply(const Group& group, int threads);

}  // namespace lora
