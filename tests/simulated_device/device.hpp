// A simulated accelerator. Its memory is host memory and its kernels are the CPU's, but a copy that does not block
// happens only once something waits for it. So a missing wait reads stale bytes every time, not once in a while.
#pragma once

#include <ATen/core/Tensor.h>

#include <atomic>
#include <cstdint>

namespace simulated {

/// Since the process started.
struct Counters {
  std::atomic<int64_t> syncs;  ///< times that the host waited for the device
  std::atomic<int64_t> blocking_uploads;
  std::atomic<int64_t> uploaded_bytes;
  std::atomic<int64_t> constants;
  std::atomic<int64_t> early_reuses;  ///< host buffers that changed, or were freed, while a copy still needed them
  std::atomic<int64_t> early_frees;   ///< device memory freed under a stream that its allocator was not told of
  std::atomic<int64_t> pinned_allocations;  ///< those that a cache of freed blocks could not serve, as CUDA's has one
  std::atomic<int64_t> streams;
  std::atomic<int64_t> launches;
};
inline Counters counters;

c10::Allocator& device_memory();
bool is_pinned(const void* data);
/// A kernel on this thread's stream uses `x`.
void note_use(const at::Tensor& x);

/// Queue a copy on this thread's stream. `host` is pinned, and both tensors are dense with the same layout.
void queue_upload(const at::Tensor& host, const at::Tensor& device);
void queue_download(const at::Tensor& device, const at::Tensor& host);
/// What the next kernel on this thread's stream may rely on.
void finish_uploads();
/// Blocks the host until this thread's stream is idle.
void wait_for_stream();

}  // namespace simulated
