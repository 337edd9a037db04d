// The activations that the kernels know, by their operators.
#pragma once

#include <sluice/graph.hpp>

#include "routines.hpp"

namespace kernels {

/// `settings` are the operator's arguments after its input. Empty for any other operator, or an unknown setting.
inline std::optional<Activation> activation_of(std::string_view name, std::span<const sluice_value> settings) {
  if (name.find('.') != std::string_view::npos) return {};  // the overloads that write to an `out` tensor
  std::vector<float> numbers;
  for (const sluice_value& setting : settings) {
    if (setting.type == SLUICE_VALUE_FLOAT) numbers.push_back(static_cast<float>(setting.as.real));
    if (setting.type == SLUICE_VALUE_INT) numbers.push_back(static_cast<float>(setting.as.integer));
  }
  const std::string_view family = sluice::family_of(name);
  if (family == "relu") return Activation{Activation::relu};
  if (family == "relu6") return Activation{Activation::hardtanh, 0, 6};
  if (family == "hardswish") return Activation{Activation::hardswish};
  if (family == "silu") return Activation{Activation::silu};
  if (family == "leaky_relu" && numbers.size() == 1) return Activation{Activation::leaky_relu, numbers[0]};
  if (family == "hardtanh" && numbers.size() == 2 && numbers[0] <= numbers[1])
    return Activation{Activation::hardtanh, numbers[0], numbers[1]};
  if (family != "gelu" || settings[0].type != SLUICE_VALUE_STRING) return {};
  const std::string_view approximation = settings[0].as.string;
  if (approximation == "none") return Activation{Activation::gelu};
  return approximation == "tanh" ? std::optional(Activation{Activation::tanh_gelu}) : std::nullopt;
}

}  // namespace kernels
