// Between the ABI's handles and codes and LibTorch's.
#pragma once

#include <ATen/core/Tensor.h>

#include "backend.hpp"

namespace sluice::backend {

/// A handle is the tensor's own reference-counted implementation, so passing one costs no allocation.
inline at::TensorImpl* implementation(sluice_tensor* handle) { return reinterpret_cast<at::TensorImpl*>(handle); }

inline at::Tensor aten(sluice_tensor* handle) {
  if (handle == nullptr) return {};
  using Pointer = c10::intrusive_ptr<at::TensorImpl, at::UndefinedTensorImpl>;
  return at::Tensor(Pointer::unsafe_reclaim_from_nonowning(implementation(handle)));
}
inline at::Tensor aten(const Tensor& tensor) { return aten(tensor.get()); }

/// Null for an undefined tensor.
sluice_tensor* owned_handle(at::Tensor tensor);
inline sluice_tensor* borrowed_handle(const at::Tensor& tensor) {
  return tensor.defined() ? reinterpret_cast<sluice_tensor*>(tensor.unsafeGetTensorImpl()) : nullptr;
}

at::ScalarType scalar_type(sluice_dtype dtype);
/// 0 for a type that the ABI has no code for.
sluice_dtype dtype_code(at::ScalarType type);
at::Device aten_device(Device device);
Device device_code(at::Device device);

/// As guard(), without the C++ stack trace that LibTorch puts in its messages.
template <class Work>
sluice_status guard_aten(const Work& work) noexcept {
  return guard([&] {
    try {
      work();
    } catch (const c10::Error& error) {
      const std::string_view message = error.what_without_backtrace();
      const size_t varies = message.find(" does not have a deterministic implementation");
      if (varies == std::string_view::npos) throw Error(message);
      throw BadInput(message.substr(0, varies),
                     " gives other last bits each time on this device, so a resume could not be exact; to train "
                     "anyway, set \"deterministic\" to false");
    }
  });
}

}  // namespace sluice::backend
