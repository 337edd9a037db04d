// The native tier: at::Tensor and torch::nn in a plugin. Such a plugin links LibTorch, and must be rebuilt for each
// LibTorch version; including this header gives it the fingerprint that lets the host say so.
#pragma once

#include <torch/nn/module.h>
#include <torch/version.h>

#include "model.hpp"

namespace sluice {

namespace detail {
[[maybe_unused]] static const char* const fingerprint_set = fingerprint = SLUICE_NATIVE_FINGERPRINT;
}

inline at::Tensor to_aten(const Tensor& tensor) {
  at::Tensor aten;
  extension<sluice_native>(SLUICE_NATIVE).to_aten(tensor.get(), &aten);
  return aten;
}

inline Tensor from_aten(const at::Tensor& aten) {
  return Tensor::take(extension<sluice_native>(SLUICE_NATIVE).from_aten(&aten));
}

/// Moves `module` to the run's device and declares its parameters and buffers under their own names.
inline void declare(const Context& context, torch::nn::Module& module) {
  module.to(to_aten(Tensor::empty({0}, SLUICE_FLOAT32, context.run().device)).device());
  for (const auto& item : module.named_parameters()) {
    declare(context, item.key(), from_aten(item.value()),
            item.value().requires_grad() ? SLUICE_TRAINABLE : SLUICE_FROZEN);
  }
  for (const auto& item : module.named_buffers()) declare(context, item.key(), from_aten(item.value()), SLUICE_BUFFER);
}

}  // namespace sluice
