// Finds what can be fused after a batch norm.
#pragma once

#include <sluice/graph.hpp>

#include "fused.hpp"

namespace fusion {

struct Chain {
  std::vector<int64_t> members;
  std::optional<int64_t> residual;
  Tail tail;  ///< without the residual's tensor
};

/// Each chain of two nodes or more that begins with the batch norm `lead`, the longest first.
std::vector<Chain> chains_from(const sluice::GraphView& graph, int64_t lead);

}  // namespace fusion
