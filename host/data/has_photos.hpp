#pragma once

#include "data/catalog.hpp"
#include "data/photo.hpp"

namespace sluice {

/// Going by what the model was given.
inline bool has_photos(const Catalog& catalog) {
  constexpr int64_t least_side = 8;
  const PhotoLayout layout(catalog.input.shape);
  const bool varies = !catalog.named_inputs.empty() && catalog.named_inputs[0].varies;
  return !varies && layout.channels <= 4 && std::min(layout.height, layout.width) >= least_side;
}

}  // namespace sluice
