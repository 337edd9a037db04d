// Whether a graph gives the same for samples that lie end to end in one row.
#pragma once

#include <map>

#include "dataflow/dataflow.hpp"

namespace packing {

/// The graph treats each position by itself, apart from these nodes.
struct Proof {
  std::vector<bool> is_needed;  ///< by the outputs, leaving out the masks of attention
  std::set<int64_t> counters;   ///< each gives the numbers of the positions
  /// Causal attention, and how many positions each query sees at most.
  std::map<int64_t, int64_t> attentions;
  bool draws_random_numbers = false;
  int64_t least_length = 1;
  double bytes_per_token = 1;  ///< about, of what backward needs in float32
};

std::optional<Proof> prove(const sluice::GraphView& graph);

}  // namespace packing
