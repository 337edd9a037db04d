// Convolutions in which every filter reads every channel.
#pragma once

#include <memory>
#include <sluice/tensor.hpp>

#include "geometry.hpp"

namespace convolution {

/// Fills `y` and attaches its backward. `operands` are the images and filters, in channels-last, and any bias.
void convolve_dense(std::shared_ptr<const Geometry> geometry, const std::array<sluice::Tensor, 3>& operands,
                    const sluice::Tensor& y, int threads);

}  // namespace convolution
