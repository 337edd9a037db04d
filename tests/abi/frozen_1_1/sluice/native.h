/* Extension "sluice.native", revision 1: handles as at::Tensor, for plugins that link the host's own LibTorch. */
#ifndef SLUICE_NATIVE_H
#define SLUICE_NATIVE_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SLUICE_NATIVE "sluice.native"

/* What a native plugin puts in sluice_plugin.fingerprint. Needs <torch/version.h> and a libstdc++ header. */
#define SLUICE_QUOTE_(x) #x
#define SLUICE_QUOTE(x) SLUICE_QUOTE_(x)
#define SLUICE_NATIVE_FINGERPRINT "LibTorch " TORCH_VERSION ", C++11 ABI " SLUICE_QUOTE(_GLIBCXX_USE_CXX11_ABI)

typedef struct sluice_native {
  size_t size;
  /* Assigns to the at::Tensor at `aten`. Autograd follows in both directions. [any] */
  void (*to_aten)(sluice_tensor* tensor, void* aten);
  sluice_tensor* (*from_aten)(const void* aten);
} sluice_native;

#ifdef __cplusplus
}
#endif
#endif
