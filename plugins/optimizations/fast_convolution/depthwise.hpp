// Convolutions in which each channel has a filter of its own.
#pragma once

#include <sluice/tensor.hpp>

#include "geometry.hpp"

namespace convolution {

/// Fills `y` and attaches its backward. `operands` are the images, the filters and any bias. Images are channels-last.
void convolve_depthwise(const Layer& layer, const std::array<sluice::Tensor, 3>& operands, const sluice::Tensor& y,
                        int threads);

}  // namespace convolution
