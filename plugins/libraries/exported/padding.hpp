// Pads a batch as the module wants it, whatever the dataset has padded it with.
#pragma once

#include "batches/uploads.hpp"

namespace exported {

struct Padding {
  double value = 0;
  bool is_left = false;
  int64_t least_length = 1;

  /// `batch` is [samples, positions, ...], and padded at its end with `given`. `lengths` has each sample's own.
  sluice::Tensor apply(const sluice::Tensor& batch, double given, const std::vector<int64_t>& lengths,
                       batches::Uploads& uploads) const;
  /// Puts the positions of what the module has computed back where the batch has them.
  sluice::Tensor undo(const sluice::Tensor& x, int64_t width, const std::vector<int64_t>& lengths,
                      batches::Uploads& uploads) const;
};

}  // namespace exported
