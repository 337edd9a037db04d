#pragma once

#include <sluice/tensor.hpp>

namespace sluice {

/// What a model hands back from one pass.
class Outputs {
 public:
  void set(const char* name, sluice_tensor* tensor);
  /// Does nothing if there is none of that name.
  void replace(std::string_view name, const Tensor& tensor);
  /// Borrowed; null if there is none.
  sluice_tensor* find(std::string_view name) const;
  Tensor operator[](std::string_view name) const { return Tensor::borrow(find(name)); }

 private:
  std::vector<std::pair<std::string, Tensor>> named_;
};

}  // namespace sluice
