#pragma once

#include <cmath>

#include "files/json.hpp"

namespace sluice {

/// With four significant digits, which keeps the page small. JSON has no infinity, so that is text, and NaN is null.
inline Json rounded(double value) {
  if (std::isnan(value)) return nullptr;
  if (std::isinf(value)) return value > 0 ? "∞" : "-∞";
  std::array<char, 32> digits{};
  std::from_chars(digits.data(), std::to_chars(digits.begin(), digits.end(), value, std::chars_format::general, 4).ptr,
                  value);
  return value;
}

}  // namespace sluice
