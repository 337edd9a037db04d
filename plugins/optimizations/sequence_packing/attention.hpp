// Causal attention within each of the samples that share a row.
#pragma once

#include <memory>
#include <sluice/tensor.hpp>

#include "layout.hpp"

namespace packing {

/// Each tensor is [1, heads, places, width]. Several queries' heads may share one of the keys and values.
struct Attention {
  sluice::Tensor query;
  sluice::Tensor key;
  sluice::Tensor value;
  double dropout_chance;
  double scale;
  int64_t window;  ///< the most positions that a query sees
  std::shared_ptr<const Layout> layout;
};

/// On the CPU, for tensors of one type and width, with a last stride of 1. It computes no score above the diagonal but
/// for those of one block, and backward computes them again.
sluice::Tensor attend_with_kernels(const Attention& attention, int threads);

/// On any device, with a call for each sample.
sluice::Tensor attend_with_aten(const Attention& attention);

}  // namespace packing
