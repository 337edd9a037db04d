// Convolutions in which every filter reads every channel.
#pragma once

#include <memory>
#include <sluice/tensor.hpp>

#include "geometry.hpp"
#include "kernels/kept.hpp"

namespace convolution {

/// Fills `y` and attaches its backward. `operands` are the images and filters, in channels-last, and any bias.
/// An `epilogue` is only for a call that needs no gradient. It may be null, and so may `kept`.
void convolve_dense(std::shared_ptr<const Geometry> geometry, const std::array<sluice::Tensor, 3>& operands,
                    const sluice::Tensor& y, const kernels::Epilogue* epilogue, kernels::KeptWeight* kept, int threads);

}  // namespace convolution
