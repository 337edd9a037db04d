// A tensor handle that releases itself.
#pragma once

#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "host.hpp"

inline bool operator==(const sluice_device& a, const sluice_device& b) {
  return a.type == b.type && a.index == b.index;
}

namespace sluice {

using Shape = std::vector<int64_t>;
using Device = sluice_device;
inline constexpr Device cpu{SLUICE_CPU, 0};

inline const sluice_tensors& tensors() { return extension<sluice_tensors>(SLUICE_TENSORS); }

template <class T>
inline constexpr sluice_dtype dtype_of = std::is_same_v<T, float>     ? SLUICE_FLOAT32
                                         : std::is_same_v<T, double>  ? SLUICE_FLOAT64
                                         : std::is_same_v<T, int64_t> ? SLUICE_INT64
                                         : std::is_same_v<T, int32_t> ? SLUICE_INT32
                                         : std::is_same_v<T, int16_t> ? SLUICE_INT16
                                         : std::is_same_v<T, int8_t>  ? SLUICE_INT8
                                         : std::is_same_v<T, uint8_t> ? SLUICE_UINT8
                                                                      : 0;

inline size_t bytes_per_element(sluice_dtype dtype) {
  constexpr std::array<size_t, 13> sizes{0, 4, 8, 2, 2, 1, 2, 4, 8, 1, 1, 8, 16};
  return sizes.at(dtype);
}

inline const char* dtype_name(sluice_dtype dtype) {
  constexpr std::array names{"none",  "float32", "float64", "float16", "bfloat16",  "int8",      "int16",
                             "int32", "int64",   "uint8",   "bool",    "complex64", "complex128"};
  return names.at(dtype);
}

inline int64_t element_count(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

class Tensor {
 public:
  Tensor() = default;
  Tensor(const Tensor& other) : Tensor(borrow(other.handle_)) {}
  Tensor(Tensor&& other) noexcept : handle_(other.release()) {}
  Tensor& operator=(Tensor other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Tensor() {
    if (handle_ != nullptr) tensors().release(handle_);
  }

  /// Takes over a handle that the caller owns.
  static Tensor take(sluice_tensor* handle) {
    Tensor tensor;
    tensor.handle_ = handle;
    return tensor;
  }
  /// Adds a reference to a handle that somebody else owns.
  static Tensor borrow(sluice_tensor* handle) { return take(handle != nullptr ? tensors().retain(handle) : nullptr); }

  static Tensor empty(const Shape& shape, sluice_dtype dtype = SLUICE_FLOAT32, Device device = cpu,
                      uint32_t flags = 0) {
    Tensor tensor;
    check(tensors().empty(dtype, static_cast<int32_t>(shape.size()), shape.data(), nullptr, device, flags,
                          &tensor.handle_));
    return tensor;
  }
  static Tensor empty_strided(const Shape& shape, const Shape& strides, sluice_dtype dtype = SLUICE_FLOAT32,
                              Device device = cpu) {
    Tensor tensor;
    check(tensors().empty(dtype, static_cast<int32_t>(shape.size()), shape.data(), strides.data(), device, 0,
                          &tensor.handle_));
    return tensor;
  }
  /// A CPU tensor with a copy of row-major `data`.
  static Tensor copy_of(const void* data, const Shape& shape, sluice_dtype dtype) {
    Tensor tensor = empty(shape, dtype);
    if (tensor.bytes() > 0) std::memcpy(tensor.data(), data, tensor.bytes());
    return tensor;
  }
  template <class T>
  static Tensor copy_of(const std::vector<T>& values) {
    return copy_of(values.data(), {std::ssize(values)}, dtype_of<T>);
  }
  /// A shared scalar. Never write to it.
  static Tensor constant(double value, sluice_dtype dtype, Device device) {
    Tensor tensor;
    check(tensors().constant(value, dtype, device, &tensor.handle_));
    return tensor;
  }

  explicit operator bool() const { return handle_ != nullptr; }
  sluice_tensor* get() const { return handle_; }
  /// Hands the reference to the caller.
  sluice_tensor* release() { return std::exchange(handle_, nullptr); }

  sluice_tensor_info info() const {
    if (handle_ == nullptr) throw Error("a tensor is missing");
    auto described = sized<sluice_tensor_info>();
    tensors().describe(handle_, &described);
    return described;
  }
  Shape shape() const {
    const auto described = info();
    return {described.shape, described.shape + described.rank};
  }
  Shape strides() const {
    const auto described = info();
    return {described.strides, described.strides + described.rank};
  }
  /// A negative `dimension` counts from the end.
  int64_t size(int dimension) const {
    const auto described = info();
    const int index = dimension < 0 ? dimension + described.rank : dimension;
    if (index < 0 || index >= described.rank)
      throw Error("a tensor of shape ", shape(), " has no dimension ", dimension);
    return described.shape[index];
  }
  int rank() const { return info().rank; }
  int64_t numel() const {
    const auto described = info();
    return element_count({described.shape, static_cast<size_t>(described.rank)});
  }
  size_t bytes() const { return numel() * bytes_per_element(dtype()); }
  sluice_dtype dtype() const { return info().dtype; }
  Device device() const { return info().device; }
  bool on_cpu() const { return device().type == SLUICE_CPU; }
  bool requires_grad() const { return info().requires_grad != 0; }
  bool is_contiguous() const {
    const auto described = info();
    int64_t expected = 1;
    for (int i = described.rank - 1; i >= 0; --i) {
      if (described.shape[i] != 1 && described.strides[i] != expected) return false;
      expected *= described.shape[i];
    }
    return true;
  }

  /// The first element in host memory. Mind the strides.
  template <class T = void>
  T* data() const {
    const auto described = info();
    if (described.device.type != SLUICE_CPU) throw Error("a tensor on the device has no address on the CPU");
    if constexpr (!std::is_void_v<T>) {
      if (described.dtype != dtype_of<T>) {
        throw Error("a ", dtype_name(described.dtype), " tensor was read as ", dtype_name(dtype_of<T>));
      }
    }
    return static_cast<T*>(described.data);
  }

 private:
  sluice_tensor* handle_ = nullptr;
};

inline std::vector<Tensor> borrow_all(sluice_tensor* const* handles, int64_t count) {
  std::vector<Tensor> all;
  all.reserve(count);
  for (int64_t i = 0; i < count; ++i) all.push_back(Tensor::borrow(handles[i]));
  return all;
}

}  // namespace sluice
