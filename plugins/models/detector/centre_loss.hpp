// The loss of a detector that finds objects by their centres, on a grid of cells.
#pragma once

#include <sluice/boxes.hpp>

namespace detector {

/// What the model says in each cell.
struct Cells {
  static constexpr double side = 8;  ///< in the input's pixels

  sluice::Tensor logits;  ///< [samples, classes, height, width]: that an object's centre lies here
  sluice::Tensor boxes;   ///< [samples, 4, height * width]: left, top, right and bottom
};

struct Losses {
  sluice::Tensor of_samples;
  sluice::Tensor of_boxes;  ///< [samples, rows of the targets]
};

/// A focal loss on the centres, which spares their surroundings (Zhou et al., "Objects as Points"), and the generalized
/// IoU of the boxes that those surroundings predict (Liu et al., "Training-Time-Friendly Network").
Losses centre_loss(const Cells& cells, const sluice::Tensor& targets);

/// FLOAT32 0, 1, 2 ...
inline sluice::Tensor counting(int64_t count, sluice::Device device) {
  using namespace sluice;
  return call<"aten::arange">(count, named("dtype", Dtype{SLUICE_FLOAT32}), named("device", device));
}

}  // namespace detector
