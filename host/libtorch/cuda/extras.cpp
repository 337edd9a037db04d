// Ranges for Nsight, and NCCL. See ../cuda.hpp.
#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>

#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

#include "../cuda.hpp"

extern "C" {
__attribute__((visibility("default"))) sluice::backend::CudaExtras sluice_cuda_extras{
    .runtime_major = CUDART_VERSION / 1000,
    .push_range = [](const char* name) { nvtxRangePushA(name); },
    .pop_range = [] { nvtxRangePop(); },
    .make_nccl = [](const c10::intrusive_ptr<c10d::Store>& store, int rank, int ranks,
                    std::chrono::milliseconds timeout) -> c10::intrusive_ptr<c10d::Backend> {
      auto options = c10d::ProcessGroupNCCL::Options::create();
      options->timeout = timeout;
      return c10::make_intrusive<c10d::ProcessGroupNCCL>(store, rank, ranks, options);
    }};
}
