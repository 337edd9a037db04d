// A call of aten::conv2d, as the kernels that take it read it.
#pragma once

#include <sluice/optimization.hpp>

#include "layout.hpp"
#include "product.hpp"

namespace kernels::conv2d {

enum Argument : uint8_t { input, weight, bias, stride, padding, dilation, groups };

/// A convolution with an Epilogue, as fused_batch_norm makes it where no gradient is needed. A kernel that passes it on
/// declines it, and the operators then come one by one.
constexpr std::string_view with_epilogue = "fused::conv2d";
/// Those of conv2d come first. The residual may be absent, and the last three are the fields of an Activation.
enum EpilogueArgument : uint8_t { scale = groups + 1, shift, residual, activation, first_setting, second_setting };

inline bool is_convolution(std::string_view name) { return name == "aten::conv2d" || name == with_epilogue; }
inline bool has_epilogue(const sluice::KernelCall& call) { return call.op.argument_count > scale; }

/// A setting for the rows and for the columns; -1 for both if the list is of another length.
inline std::array<int64_t, 2> pair_of(const sluice_value& list) {
  if (list.count != 1 && list.count != 2) return {-1, -1};
  return {list.as.integers[0], list.as.integers[list.count - 1]};
}

/// The images and the filters in channels-last, and any bias.
inline std::array<sluice::Tensor, 3> operands_of(const sluice::KernelCall& call) {
  return {channels_last(call.tensor(input)), channels_last(call.tensor(weight)),
          call.tensor(bias) ? sluice::contiguous(call.tensor(bias)) : sluice::Tensor()};
}

inline bool answers_in_row_major(const sluice::KernelCall& call) {
  return !asks_for_channels_last(call.tensor(input)) && !asks_for_channels_last(call.tensor(weight));
}

inline ImageResult empty_result(const sluice::KernelCall& call, const sluice::Shape& shape) {
  return {shape, call.tensor(input).dtype(), answers_in_row_major(call)};
}

/// Whether any residual is just like a result of this shape, so that their sum would be too.
inline bool residual_fits(const sluice::KernelCall& call, const sluice::Shape& shape) {
  const sluice::Tensor other = has_epilogue(call) ? call.tensor(residual) : sluice::Tensor();
  return !other || (other.on_cpu() && other.dtype() == call.tensor(input).dtype() && other.shape() == shape &&
                    is_channels_last(other) && !answers_in_row_major(call));
}

/// It borrows from the call.
inline std::optional<Epilogue> epilogue_of(const sluice::KernelCall& call) {
  if (!has_epilogue(call)) return {};
  const sluice_value* given = call.arguments;
  return Epilogue{
      call.tensor(scale).data<float>(),
      call.tensor(shift).data<float>(),
      values_of(call.tensor(residual)),
      {static_cast<Activation::Kind>(given[activation].as.integer), static_cast<float>(given[first_setting].as.real),
       static_cast<float>(given[second_setting].as.real)}};
}

}  // namespace kernels::conv2d
