// The version of the JSON in which a dataset saves what it has learnt from the training set.
#pragma once

#include <nlohmann/json.hpp>
#include <sluice/host.hpp>

namespace states {

inline constexpr int format = 1;

inline void refuse_newer(const nlohmann::json& state) {
  const auto found = state.find("format");
  if (found == state.end() || *found <= format) return;
  throw sluice::BadInput("its saved state has format version ", found->dump(), ", and this Sluice reads up to ", format,
                         "; use a newer Sluice");
}

}  // namespace states
