// The "sluice.tensors" and "sluice.native" tables, and the memory behind CPU tensors.
#include <ATen/DLConvertor.h>
#include <ATen/EmptyTensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/ops/scalar_tensor.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <torch/version.h>

#include <atomic>

#include "convert.hpp"

namespace sluice::backend {
namespace {

constexpr std::array scalar_types{at::ScalarType::Undefined,
                                  at::kFloat,
                                  at::kDouble,
                                  at::kHalf,
                                  at::kBFloat16,
                                  at::kChar,
                                  at::kShort,
                                  at::kInt,
                                  at::kLong,
                                  at::kByte,
                                  at::kBool,
                                  at::kComplexFloat,
                                  at::kComplexDouble};

bool counting = false;
std::atomic<int64_t> handles = 0;
const sluice_constants_seam* constants = nullptr;
std::atomic<const sluice_memory_seam*> memory = nullptr;

sluice_tensor* retain(sluice_tensor* tensor) { return owned_handle(aten(tensor)); }

void release(sluice_tensor* tensor) {
  if (tensor == nullptr) return;
  if (counting) --handles;
  c10::raw::intrusive_ptr::decref(implementation(tensor));
}

void describe(sluice_tensor* handle, sluice_tensor_info* info) {
  const at::TensorImpl& tensor = *implementation(handle);
  info->dtype = dtype_code(tensor.dtype().toScalarType());
  info->rank = static_cast<int32_t>(tensor.dim());
  info->device = device_code(tensor.device());
  info->shape = tensor.sizes().data();
  info->strides = tensor.strides().data();
  info->data = tensor.has_storage() ? const_cast<void*>(tensor.data()) : nullptr;
  info->requires_grad = tensor.requires_grad() ? 1 : 0;
}

sluice_status empty(sluice_dtype dtype, int32_t rank, const int64_t* extents, const int64_t* steps, Device device,
                    uint32_t flags, sluice_tensor** tensor) {
  return guard_aten([&] {
    const at::IntArrayRef shape(extents, rank);
    const at::IntArrayRef strides(steps, steps != nullptr ? rank : 0);
    const at::ScalarType type = scalar_type(dtype);
    if (device.type == SLUICE_CPU && flags == 0) {  // the common case skips the dispatcher
      *tensor = owned_handle(steps != nullptr ? at::detail::empty_strided_cpu(shape, strides, type)
                                              : at::detail::empty_cpu(shape, type));
      return;
    }
    const auto options =
        at::TensorOptions(type).device(aten_device(device)).pinned_memory((flags & SLUICE_PINNED) != 0);
    *tensor = owned_handle(steps != nullptr ? at::empty_strided(shape, strides, options) : at::empty(shape, options));
  });
}

sluice_status build_constant(void* /*self*/, double value, sluice_dtype dtype, Device device, sluice_tensor** tensor) {
  return guard_aten([&] {
    *tensor = owned_handle(at::scalar_tensor(value, at::TensorOptions(scalar_type(dtype)).device(aten_device(device))));
  });
}

sluice_status constant(double value, sluice_dtype dtype, Device device, sluice_tensor** tensor) {
  return constants != nullptr ? constants->get(constants->self, value, dtype, device, tensor)
                              : build_constant(nullptr, value, dtype, device, tensor);
}

sluice_status to_dlpack(sluice_tensor* tensor, DLManagedTensor** managed) {
  return guard_aten([&] { *managed = at::toDLPack(aten(tensor).detach()); });
}

sluice_status from_dlpack(DLManagedTensor* managed, sluice_tensor** tensor) {
  // Shared, so that it is freed exactly once whether or not the import succeeds.
  const std::shared_ptr<DLManagedTensor> owner(managed, [](DLManagedTensor* taken) {
    if (taken->deleter != nullptr) taken->deleter(taken);
  });
  return guard_aten([&] { *tensor = owned_handle(at::fromDLPack(managed, [owner](void* /*data*/) {})); });
}

/// Sends CPU allocations to the memory seam. Each block remembers how to free itself, since it may outlive the seam.
struct SeamAllocator final : c10::Allocator {
  static constexpr size_t header = 64;
  using Release = void (*)(void*);

  static void free_block(void* data) {
    if (data == nullptr) return;
    void* block = static_cast<char*>(data) - header;
    (*static_cast<Release*>(block))(block);
  }
  c10::DataPtr allocate(size_t bytes) override {
    static const sluice_memory_seam fallback = default_memory();
    char* data = nullptr;
    if (bytes > 0) {
      const sluice_memory_seam* seam = memory.load();
      if (seam == nullptr) seam = &fallback;
      void* block = seam->allocate(seam->self, bytes + header);
      TORCH_CHECK(block != nullptr, "out of memory: could not allocate ", bytes, " bytes");
      *static_cast<Release*>(block) = seam->release;
      data = static_cast<char*>(block) + header;
    }
    return {data, data, free_block, at::Device(at::kCPU)};
  }
  c10::DeleterFnPtr raw_deleter() const override { return free_block; }
  void copy_data(void* target, const void* source, size_t bytes) const override { std::memcpy(target, source, bytes); }
};

}  // namespace

sluice_tensor* owned_handle(at::Tensor tensor) {
  if (!tensor.defined()) return nullptr;
  if (counting) ++handles;
  return reinterpret_cast<sluice_tensor*>(tensor.unsafeReleaseTensorImpl());
}

at::ScalarType scalar_type(sluice_dtype dtype) {
  if (dtype < 1 || dtype >= std::ssize(scalar_types)) throw Error(dtype, " is not a sluice_dtype");
  return scalar_types[dtype];
}

sluice_dtype dtype_code(at::ScalarType type) {
  const auto* found = std::ranges::find(scalar_types, type);
  return found == scalar_types.end() ? 0 : static_cast<sluice_dtype>(found - scalar_types.begin());
}

at::Device aten_device(Device device) {
  if (device.type == SLUICE_CPU) return at::kCPU;
  return {device.type == SLUICE_CUDA ? at::kCUDA : at::kPrivateUse1, static_cast<at::DeviceIndex>(device.index)};
}

Device device_code(at::Device device) {
  if (device.is_cpu()) return cpu;
  return {device.is_cuda() ? SLUICE_CUDA : SLUICE_CUSTOM_DEVICE, device.index()};
}

const sluice_tensors& tensor_table() {
  static const auto table = sized<sluice_tensors>(retain, release, describe, empty, constant, to_dlpack, from_dlpack);
  return table;
}

const sluice_native& native_table() {
  static const auto table = sized<sluice_native>(
      +[](sluice_tensor* tensor, void* out) { *static_cast<at::Tensor*>(out) = aten(tensor); },
      +[](const void* tensor) { return owned_handle(*static_cast<const at::Tensor*>(tensor)); });
  return table;
}

const char* fingerprint() { return SLUICE_NATIVE_FINGERPRINT; }

sluice_constants_seam default_constants() { return sized<sluice_constants_seam>(nullptr, build_constant); }
void bind_constants(const sluice_constants_seam* seam) { constants = seam; }

sluice_memory_seam default_memory() {
  const auto allocate = [](void* /*self*/, size_t bytes) -> void* {
    try {
      return c10::alloc_cpu(bytes);
    } catch (const c10::Error&) {
      return nullptr;
    }
  };
  return sized<sluice_memory_seam>(nullptr, +allocate, c10::free_cpu);
}

void bind_memory(const sluice_memory_seam* seam) {
  static auto* const allocator = new SeamAllocator;  // never freed: tensors point at it until the process ends
  c10::SetCPUAllocator(allocator, 1);
  memory = seam;
}

void count_handles() { counting = true; }
int64_t live_handles() { return handles; }

}  // namespace sluice::backend
