// CUDA is loaded only when a run asks for it. So one program serves every build of LibTorch, a run on the CPU never
// pays for CUDA, and another accelerator is not mistaken for it.
#pragma once

#include <chrono>
#include <string>
#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

namespace sluice::backend {

/// What needs CUDA's own headers to compile. It is a library of its own, from cuda/extras.cpp. Each part is optional.
struct CudaExtras {
  int runtime_major = 0;
  void (*push_range)(const char* name) = nullptr;
  void (*pop_range)() = nullptr;
  c10::intrusive_ptr<c10d::Backend> (*make_nccl)(const c10::intrusive_ptr<c10d::Store>& store, int rank, int ranks,
                                                 std::chrono::milliseconds timeout) = nullptr;
};

/// Returns why there is no GPU to use, or "". It must come before anything else asks LibTorch about CUDA.
const std::string& load_cuda();
/// Empty until CUDA is loaded.
const CudaExtras& cuda_extras();

}  // namespace sluice::backend
