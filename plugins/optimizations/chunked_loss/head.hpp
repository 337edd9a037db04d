// A linear layer, a softmax and the cross-entropy, for a few rows of logits at a time.
#pragma once

#include <sluice/tensor.hpp>

#include "kernels/language/routines.hpp"

namespace head {

struct Head {
  sluice::Tensor weight;  ///< [classes, width], contiguous, in any floating type
  sluice::Tensor bias;    ///< may be empty
  kernels::LogitScale scale;
  int64_t most_logits;  ///< at a time
  int threads;          ///< 0 leaves all to ATen, on any device
};

/// Each has an entry for each row.
enum Result : uint8_t { loss, likeliest, probability, entropy, result_count };

/// `x` is [rows, width], and the products run in its type. Only `rows` are computed, with `labels` as their classes;
/// the others get zeros. The loss has a gradient.
std::array<sluice::Tensor, result_count> predict(const Head& head, const sluice::Tensor& x,
                                                 const std::vector<int64_t>& rows, const std::vector<int64_t>& labels);

}  // namespace head
