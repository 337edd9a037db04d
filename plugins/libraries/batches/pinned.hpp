// Pinned memory for many small tensors. Pinning more takes a driver about a millisecond, and stalls the device.
#pragma once

#include <map>
#include <sluice/functions.hpp>

namespace batches {

/// Cuts tensors out of larger blocks. A block goes back to LibTorch's cache when the last of them is released.
class PinnedBlocks {
 public:
  sluice::Tensor like(const sluice::Tensor& x) {
    using namespace sluice;
    const Shape shape = x.shape();
    const auto per_block = static_cast<int64_t>(block_bytes / bytes_per_element(x.dtype()));
    const int64_t count = (x.numel() + alignment - 1) / alignment * alignment;
    if (count > per_block / 4) return Tensor::empty(shape, x.dtype(), cpu, SLUICE_PINNED);
    auto& [block, used] = blocks_[x.dtype()];
    if (!block || used + count > per_block) {
      block = {};
      block = Tensor::empty({per_block}, x.dtype(), cpu, SLUICE_PINNED);
      used = 0;
    }
    Shape strides(shape.size(), 1);
    for (size_t i = shape.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * shape[i - 1];
    return call<"aten::as_strided">(block, shape, strides, std::exchange(used, used + count));
  }

  sluice::Tensor copy_of(const sluice::Tensor& x) {
    sluice::Tensor pinned = like(x);
    sluice::copy(pinned, x);
    return pinned;
  }

 private:
  static constexpr size_t block_bytes = size_t{4} << 20U;
  static constexpr int64_t alignment = 16;  ///< in elements

  std::map<sluice_dtype, std::pair<sluice::Tensor, int64_t>> blocks_;
};

}  // namespace batches
