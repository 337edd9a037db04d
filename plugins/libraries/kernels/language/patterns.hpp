// Reading the chains of operators in which libraries spell a layer out.
#pragma once

#include <sluice/graph.hpp>

#include "../calls.hpp"

namespace kernels {

/// Like Optimization::needs_cpu. For a model without a graph, a rewriting pass would have the host record one.
inline bool needs_graph(const sluice::Context& context) {
  const bool has_graph = (context.run().model->table->flags & SLUICE_MODEL_RUNS_GRAPHS) != 0;
  return sluice::Optimization::inactive_if(context, !has_graph, "the model has no graph of its own");
}

/// Counts a fusion's call. False if there is an obstacle, for which it must decline.
inline bool counts_as_taken(const Calls& calls, Obstacle obstacle) {
  (obstacle != nullptr ? *obstacle : calls.taken).add();
  return obstacle == nullptr;
}

/// A literal number.
inline std::optional<double> number_in(const sluice_argument& argument) {
  if (argument.source != SLUICE_LITERAL) return {};
  if (argument.literal.type == SLUICE_VALUE_FLOAT) return argument.literal.as.real;
  if (argument.literal.type == SLUICE_VALUE_INT) return static_cast<double>(argument.literal.as.integer);
  return {};
}

/// A literal dimension, which may be a list of one.
inline std::optional<double> dimension_in(const sluice_argument& argument) {
  if (argument.literal.type != SLUICE_VALUE_INTS || argument.literal.count != 1) return number_in(argument);
  return static_cast<double>(*argument.literal.as.integers);
}

/// Every question may be asked of a source that is no node, so that a chain needs no test at each link.
class Patterns : public sluice::GraphView {
 public:
  explicit Patterns(const GraphView& graph) : GraphView(graph) {}

  /// Whether it is that operator, with gradients and in no fusion yet.
  bool is(int64_t node, std::string_view operation) const {
    return node >= 0 && name(node) == operation && !has(node, SLUICE_NODE_FUSED | SLUICE_NODE_NO_GRADIENTS);
  }
  const sluice_argument& argument(int64_t node, int place) const {
    static constexpr sluice_argument absent{.source = SLUICE_LITERAL};
    return node >= 0 && place < (*this)[node].argument_count ? (*this)[node].arguments[place] : absent;
  }
  int64_t source(int64_t node, int place = 0) const { return argument(node, place).source; }
  /// The one node that reads it, if there is just one.
  int64_t reader(int64_t node) const {
    return node >= 0 && (*this)[node].reader_count == 1 ? (*this)[node].readers[0] : int64_t{SLUICE_LITERAL};
  }
  /// The argument of a sum or a product that is not `known`.
  int64_t other_source(int64_t node, int64_t known) const { return source(node, source(node) == known ? 1 : 0); }

  bool is_sum(int64_t node) const { return is(node, "aten::add.Tensor") && is_plain_sum(node); }
  bool converts_to_float32(int64_t node) const {
    return is(node, "aten::to.dtype") && argument(node, 1).literal.as.integer == SLUICE_FLOAT32;
  }
};

}  // namespace kernels
