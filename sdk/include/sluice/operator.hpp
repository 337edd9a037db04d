// Calls any ATen operator by name: call<"aten::add.Tensor">(a, b, named("alpha", 2)).
#pragma once

#include <algorithm>

#include "tensor.hpp"

namespace sluice {

inline const sluice_operators& operators() { return extension<sluice_operators>(SLUICE_OPERATORS); }

/// Marks an integer argument as a dtype.
struct Dtype {
  sluice_dtype code;
};
inline constexpr std::nullptr_t none = nullptr;
/// ATen's numbers for memory formats.
enum MemoryFormat : int8_t { contiguous_format = 0, preserve_format = 1, channels_last_format = 2 };

/// An argument that borrows `from`, and so must not outlive it.
template <class T>
sluice_value to_value(const T& from) {
  static_assert(sizeof(Tensor) == sizeof(sluice_tensor*), "a list of Tensor is passed as a list of handles");
  if constexpr (std::is_same_v<T, sluice_value>) {
    return from;
  } else if constexpr (std::is_same_v<T, std::nullptr_t>) {
    return {};
  } else if constexpr (std::is_same_v<T, Tensor>) {
    return {.type = from ? SLUICE_VALUE_TENSOR : SLUICE_VALUE_NONE, .as = {.tensor = from.get()}};
  } else if constexpr (std::is_same_v<T, bool>) {
    return {.type = SLUICE_VALUE_BOOL, .as = {.integer = from ? 1 : 0}};
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    return {.type = SLUICE_VALUE_INT, .as = {.integer = static_cast<int64_t>(from)}};
  } else if constexpr (std::is_floating_point_v<T>) {
    return {.type = SLUICE_VALUE_FLOAT, .as = {.real = from}};
  } else if constexpr (std::is_same_v<T, Dtype>) {
    return {.type = SLUICE_VALUE_DTYPE, .as = {.integer = from.code}};
  } else if constexpr (std::is_same_v<T, Device>) {
    return {.type = SLUICE_VALUE_DEVICE, .as = {.device = from}};
  } else if constexpr (std::is_convertible_v<const T&, const char*>) {
    return {.type = SLUICE_VALUE_STRING, .as = {.string = from}};
  } else if constexpr (std::is_same_v<T, std::string>) {
    return to_value(from.c_str());
  } else {
    const auto count = static_cast<int32_t>(from.size());
    if constexpr (std::is_same_v<typename T::value_type, Tensor>) {
      return {SLUICE_VALUE_TENSORS, count, nullptr, {.tensors = reinterpret_cast<sluice_tensor* const*>(from.data())}};
    } else if constexpr (std::is_same_v<typename T::value_type, double>) {
      return {SLUICE_VALUE_FLOATS, count, nullptr, {.reals = from.data()}};
    } else {
      return {SLUICE_VALUE_INTS, count, nullptr, {.integers = from.data()}};
    }
  }
}

/// A keyword argument.
template <class T>
sluice_value named(const char* name, const T& from) {
  sluice_value value = to_value(from);
  value.name = name;
  return value;
}

/// The tensor that an argument holds; empty if it holds none.
inline Tensor tensor_in(const sluice_value& value) {
  return value.type == SLUICE_VALUE_TENSOR ? Tensor::borrow(value.as.tensor) : Tensor();
}

/// A result that hands `tensor` to the caller.
inline sluice_value result_of(Tensor tensor) {
  return {.type = SLUICE_VALUE_TENSOR, .as = {.tensor = tensor.release()}};
}

/// Takes every tensor in `results`, lists included.
inline std::vector<Tensor> take_tensors(std::span<const sluice_value> results) {
  std::vector<Tensor> taken;
  for (const sluice_value& result : results) {
    if (result.type == SLUICE_VALUE_TENSORS) {
      for (int32_t i = 0; i < result.count; ++i) taken.push_back(Tensor::take(result.as.tensors[i]));
    } else {
      taken.push_back(Tensor::take(result.type == SLUICE_VALUE_TENSOR ? result.as.tensor : nullptr));
    }
  }
  return taken;
}

class Operator {
 public:
  explicit Operator(const char* name) { check(operators().resolve(name, &handle_)); }
  const sluice_operator_info& info() const { return *operators().describe(handle_); }
  void call(std::span<const sluice_value> arguments, std::span<sluice_value> results) const {
    check(operators().call(handle_, arguments.data(), static_cast<int32_t>(arguments.size()), results.data(),
                           static_cast<int32_t>(results.size())));
  }

 private:
  const sluice_operator* handle_ = nullptr;
};

template <size_t N>
struct OperatorName {
  constexpr OperatorName(const char (&name)[N]) { std::copy_n(name, N, characters.begin()); }  // NOLINT
  std::array<char, N> characters{};
};

/// Calls an operator that returns one tensor.
template <OperatorName Name, class... Args>
Tensor call(const Args&... args) {
  static const Operator op(Name.characters.data());
  const std::array<sluice_value, sizeof...(Args)> arguments{to_value(args)...};
  sluice_value result{};
  op.call(arguments, {&result, 1});
  if (result.type != SLUICE_VALUE_TENSOR) throw Error(op.info().schema, " does not return one tensor; use call_all");
  return Tensor::take(result.as.tensor);
}

/// Calls an operator that returns several tensors, a list of them, or nothing.
template <OperatorName Name, class... Args>
std::vector<Tensor> call_all(const Args&... args) {
  static const Operator op(Name.characters.data());
  const std::array<sluice_value, sizeof...(Args)> arguments{to_value(args)...};
  std::vector<sluice_value> results(op.info().result_count);
  op.call(arguments, results);
  return take_tensors(results);
}

}  // namespace sluice
