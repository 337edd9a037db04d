// Names and ids that are just a number.
#pragma once

#include <optional>
#include <sluice/host.hpp>

namespace sluice {

/// Only for the integer's one plain spelling, so that "7" and "07" stay apart.
inline std::optional<int64_t> as_integer(const std::string& name) {
  int64_t number = 0;
  std::from_chars(name.data(), name.data() + name.size(), number);
  return text(number) == name ? std::optional(number) : std::nullopt;
}

}  // namespace sluice
