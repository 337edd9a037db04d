// From a model's candidates to the boxes that it has found. Figures and predictions both go by these.
#pragma once

#include <sluice/batch.hpp>
#include <sluice/boxes.hpp>

#include "tasks/outputs.hpp"

namespace sluice {

struct FoundBox {
  Rect place;  ///< in the photo's pixels
  int32_t label;
  float score;
};

/// FLOAT32 [samples, candidates, 4 + classes]: the likeliest in the photos' pixels, and their scores.
Tensor candidates_in(const Batch& batch, const Outputs& outputs);

/// For each sample, by descending score, without those that a likelier one of their class overlaps. It waits for the
/// device.
std::vector<std::vector<FoundBox>> find_boxes(const Tensor& candidates, int64_t classes);

}  // namespace sluice
