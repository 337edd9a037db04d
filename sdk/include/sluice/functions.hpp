// The everyday operators under their PyTorch names. Anything else is one call<"aten::..."> away.
#pragma once

#include "operator.hpp"

namespace sluice {

template <class T>
concept Operand = std::is_same_v<T, Tensor> || std::is_arithmetic_v<T>;

Tensor operator+(const Tensor& a, const Operand auto& b) { return call<"aten::add.Tensor">(a, b); }
Tensor operator-(const Tensor& a, const Operand auto& b) { return call<"aten::sub.Tensor">(a, b); }
Tensor operator*(const Tensor& a, const Operand auto& b) { return call<"aten::mul.Tensor">(a, b); }
Tensor operator/(const Tensor& a, const Operand auto& b) { return call<"aten::div.Tensor">(a, b); }

inline Tensor zeros(const Shape& shape, sluice_dtype dtype = SLUICE_FLOAT32, Device device = cpu) {
  return call<"aten::zero_">(Tensor::empty(shape, dtype, device));
}
inline Tensor ones(const Shape& shape) { return call<"aten::ones">(shape); }
/// Drawn from the run's seeded generator.
inline Tensor uniform(const Shape& shape, double low, double high) {
  return call<"aten::uniform_">(Tensor::empty(shape), low, high);
}

inline Tensor detach(const Tensor& x) { return call<"aten::detach">(x); }
inline Tensor clone(const Tensor& x) { return call<"aten::clone">(x); }
inline Tensor contiguous(const Tensor& x) { return x.is_contiguous() ? x : call<"aten::contiguous">(x); }
inline Tensor reshape(const Tensor& x, const Shape& shape) { return call<"aten::reshape">(x, shape); }
inline Tensor flatten(const Tensor& x, int from = 0) { return call<"aten::flatten.using_ints">(x, from); }
inline Tensor unsqueeze(const Tensor& x, int dimension) { return call<"aten::unsqueeze">(x, dimension); }
inline Tensor cat(const std::vector<Tensor>& parts, int dimension = 0) { return call<"aten::cat">(parts, dimension); }
inline Tensor to(const Tensor& x, sluice_dtype dtype) {
  return x.dtype() == dtype ? x : call<"aten::to.dtype">(x, Dtype{dtype});
}
/// Blocks until the copy is done.
inline Tensor to(const Tensor& x, Device device) {
  return x.device() == device ? x : call<"aten::to.device">(x, device, Dtype{x.dtype()});
}
inline void copy(const Tensor& target, const Tensor& source, bool non_blocking = false) {
  call<"aten::copy_">(target, source, non_blocking);
}

inline Tensor sum(const Tensor& x) { return call<"aten::sum">(x); }
inline Tensor sum(const Tensor& x, int dimension) { return call<"aten::sum.dim_IntList">(x, dimension); }
inline Tensor mean(const Tensor& x, int dimension) { return call<"aten::mean.dim">(x, dimension); }
inline Tensor norm(const Tensor& x) { return call<"aten::linalg_vector_norm">(x); }
inline Tensor argmax(const Tensor& x, int dimension) { return call<"aten::argmax">(x, dimension); }
inline Tensor equal_to(const Tensor& a, const Tensor& b) { return call<"aten::eq.Tensor">(a, b); }
inline Tensor softmax(const Tensor& x, int dimension) { return call<"aten::softmax.int">(x, dimension); }
inline Tensor relu(const Tensor& x) { return call<"aten::relu">(x); }
inline Tensor max_pool2d(const Tensor& x, int window) { return call<"aten::max_pool2d">(x, window, window); }

/// Image bytes as value / 255. The divisor is a tensor beside `x`: given a plain number, CUDA multiplies by its
/// reciprocal, which differs in the last bit for half of all bytes.
inline Tensor unit_range(const Tensor& x) {
  return call<"aten::div_.Tensor">(to(x, SLUICE_FLOAT32), Tensor::constant(255, SLUICE_FLOAT32, x.device()));
}

/// The elements in row-major order. Blocks if `x` is on a device.
template <class T>
std::vector<T> to_vector(const Tensor& x) {
  const Tensor plain = contiguous(to(to(x, cpu), dtype_of<T>));
  return {plain.data<T>(), plain.data<T>() + plain.numel()};
}

}  // namespace sluice
