#include "tasks/outputs.hpp"

namespace sluice {

void Outputs::set(const char* name, sluice_tensor* tensor) {
  if (tensor == nullptr || find(name) != nullptr) throw Error("the output \"", name, "\" is empty, or was given twice");
  named_.emplace_back(name, Tensor::borrow(tensor));
}

void Outputs::replace(std::string_view name, const Tensor& tensor) {
  for (auto& [known, own] : named_) {
    if (known == name) own = tensor;
  }
}

sluice_tensor* Outputs::find(std::string_view name) const {
  for (const auto& [known, tensor] : named_) {
    if (known == name) return tensor.get();
  }
  return nullptr;
}

}  // namespace sluice
