// Grad mode, gradients, and backward functions of your own.
#pragma once

#include <memory>

#include "tensor.hpp"

namespace sluice {

inline const sluice_autograd& autograd() { return extension<sluice_autograd>(SLUICE_AUTOGRAD); }

/// Sets this thread's grad mode for a scope.
class GradMode {
 public:
  explicit GradMode(bool enabled) { autograd().set_grad_enabled(enabled ? 1 : 0); }
  GradMode(const GradMode&) = delete;
  GradMode& operator=(const GradMode&) = delete;
  ~GradMode() { autograd().set_grad_enabled(before_); }

 private:
  int32_t before_ = autograd().grad_enabled();
};

inline Tensor gradient(const Tensor& parameter) { return Tensor::borrow(autograd().gradient(parameter.get())); }

/// Makes `output` a function of `inputs`. `backward(gradient, wanted)` returns a std::array with each input's
/// gradient, which it may leave empty where `wanted[i]` is 0. It must not capture `output`; capture its detach().
template <size_t N, class Backward>
void attach_backward(const std::array<Tensor, N>& inputs, const Tensor& output, Backward backward) {
  std::array<sluice_tensor*, N> handles{};
  for (size_t i = 0; i < N; ++i) handles[i] = inputs[i].get();
  sluice_tensor* const result = output.get();
  const auto apply = [](void* self, sluice_tensor* const* incoming, const uint8_t* wanted, sluice_tensor** outgoing) {
    return guard([&] {
      if (incoming[0] == nullptr) return;
      std::array<Tensor, N> gradients = (*static_cast<Backward*>(self))(Tensor::borrow(incoming[0]), wanted);
      for (size_t i = 0; i < N; ++i) outgoing[i] = gradients[i].release();
    });
  };
  const auto release = [](void* self) { delete static_cast<Backward*>(self); };
  const auto table = sized<sluice_backward>(new Backward(std::move(backward)), +apply, +release);
  check(autograd().attach(handles.data(), N, &result, 1, &table));
}

}  // namespace sluice
