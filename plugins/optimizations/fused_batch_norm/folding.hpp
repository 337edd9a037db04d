// A batch norm on running statistics is a scale and a shift. Where no gradient is needed, the convolution before it
// applies those, with the sum and the activation after them, as it stores its result.
#pragma once

#include "chain.hpp"
#include "kernels/calls.hpp"

namespace fusion {

/// For each node, whether its value needs a gradient in a pass with these flags.
std::vector<bool> needs_of_gradients(const sluice::GraphView& graph, uint32_t flags);

/// Fuses the chain with the convolution that it follows, if there is one. The chain stays, for calls that no kernel
/// takes.
void fold(const sluice::GraphView& graph, const Chain& chain);

/// Turns the statistics of such a call into the scale and the shift that kernels/conv2d.hpp describes.
class Folding : public sluice::Kernels {
 public:
  void install(const sluice::Context& context, const kernels::Calls& calls);
};

}  // namespace fusion
