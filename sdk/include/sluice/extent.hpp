// Where a tensor lies, to tell whether two may share memory.
#pragma once

#include <algorithm>

#include "tensor.hpp"

namespace sluice {

struct Extent {
  uintptr_t first;
  uintptr_t end;

  bool overlaps(const Extent& other) const { return std::max(first, other.first) < std::min(end, other.end); }
};

inline Extent extent_of(const Tensor& tensor) {
  const sluice_tensor_info info = tensor.info();
  int64_t reach = 1;
  for (int i = 0; i < info.rank; ++i) reach += (info.shape[i] - 1) * info.strides[i];
  const auto first = reinterpret_cast<uintptr_t>(info.data);
  return {first, tensor.numel() == 0 ? first : first + (reach * bytes_per_element(info.dtype))};
}

}  // namespace sluice
