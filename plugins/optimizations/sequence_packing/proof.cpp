#include "proof.hpp"

#include "dataflow/call.hpp"

namespace packing {

using namespace sluice;
using dataflow::Dataflow;
using dataflow::Factor;

namespace {

bool has_one_axis_of_positions(const dataflow::Value& value) {
  if (!value.items.empty()) return std::ranges::all_of(value.items, has_one_axis_of_positions);
  int64_t count = 0;
  for (const dataflow::Axis& axis : value.axes) count += std::ranges::count(axis, Factor::positions, &Factor::kind);
  return count == 1;
}

/// For a node without an obstacle. Of these operators, the dataflow lets none work along the positions and keep them.
bool treats_positions_apart(const GraphView& graph, const Dataflow& flow, int64_t node) {
  // clang-format off
  static const std::set<std::string_view> harmless{
      "output", "getitem", "alias", "clone", "contiguous", "detach", "to", "type_as", "_to_copy", "view", "view_as",
      "reshape", "reshape_as", "_unsafe_view", "flatten", "unflatten", "unsqueeze", "transpose", "permute", "movedim",
      "expand", "expand_as", "narrow", "select", "split", "split_with_sizes", "chunk", "unbind", "cat", "stack",
      "zeros", "ones", "full", "zeros_like", "ones_like", "full_like", "embedding", "layer_norm", "rms_norm", "sum",
      "mean", "amax", "argmax", "logsumexp", "var", "linalg_vector_norm", "cross_entropy_loss"};
  static const std::set<std::string_view> with_one_source{"linear", "matmul", "mm", "bmm", "addmm", "slice"};
  // clang-format on
  const std::string_view family = family_of(graph.name(node));
  const std::vector<int64_t> sources = sources_of(arguments_of(graph[node]));
  const auto count =
      std::ranges::count_if(sources, [&](int64_t source) { return flow[source].has(Factor::positions); });
  if (family == "sym_size" || (count == 0 && !flow[node].has(Factor::positions))) return true;
  if (!has_one_axis_of_positions(flow[node])) return false;
  if (family == "softmax" || family == "log_softmax") {
    const dataflow::Axes& axes = flow[node].axes;
    return dataflow::is_fixed(axes.at((graph[node].arguments[1].literal.as.integer + std::ssize(axes)) % axes.size()));
  }
  return harmless.contains(family) || (count == 1 && with_one_source.contains(family)) ||
         dataflow::elementwise_rules().contains(family);
}

/// Of causal attention: with no mask, or with ones(length, length).tril().triu(1 - window).
std::optional<int64_t> window_of(const GraphView& graph, const Dataflow& flow, int64_t node) {
  const sluice_argument* given = graph[node].arguments;
  const auto is_by_head = [&](const sluice_argument& operand) {
    const dataflow::Axes& axes = flow[operand.source].axes;
    return axes.size() == 4 && dataflow::is_only(axes[0], Factor::samples) && dataflow::is_fixed(axes[1]) &&
           dataflow::is_only(axes[2], Factor::positions) && dataflow::is_fixed(axes[3]);
  };
  if (!std::all_of(given, given + 3, is_by_head)) return {};
  int64_t mask = given[3].source;
  if (mask < 0) return given[5].literal.as.integer != 0 ? std::optional(INT32_MAX) : std::nullopt;
  int64_t window = INT32_MAX;
  const auto diagonal = [&] { return graph[mask].arguments[1].literal.as.integer; };
  if (graph.name(mask) == "aten::triu" && diagonal() <= 0) {
    window = 1 - std::max(diagonal(), 1 - window);
    mask = graph[mask].arguments[0].source;
  }
  if (graph.name(mask) != "aten::tril" || diagonal() != 0) return {};
  const dataflow::Value& filled = flow[graph[mask].arguments[0].source];
  return filled.is_bool && filled.constant == 1 ? std::optional(window) : std::nullopt;
}

/// What a transformer keeps for each token, per linear layer: 1.65 floats for each output, as a Llama does with its
/// norms and gates. A layer that reads another's output itself is an adapter's, whose own is only added.
double bytes_kept(const GraphView& graph, const Dataflow& flow, int64_t linear) {
  const dataflow::Axis& outputs = flow[linear].axes.back();
  if (outputs.empty() || graph.name(graph[linear].arguments[0].source) == "aten::linear") return 0;
  return 1.65 * sizeof(float) * static_cast<double>(outputs[0].size);
}

}  // namespace

std::optional<Proof> prove(const GraphView& graph) {
  const Dataflow flow(graph);
  Proof proof{.is_needed = std::vector<bool>(graph.size()), .least_length = flow.least_length()};
  bool is_below_head = false;
  for (int64_t node = graph.size() - 1; node >= 0; --node) {
    const std::string_view name = graph.name(node);
    if (graph.has(node, SLUICE_NODE_WRITES)) return {};
    if (name != "output" && !proof.is_needed[node]) continue;
    proof.is_needed[node] = true;
    proof.draws_random_numbers = proof.draws_random_numbers || graph.has(node, SLUICE_NODE_RANDOM);
    if (flow[node].obstacle != dataflow::Obstacle::none) return {};
    std::span arguments = arguments_of(graph[node]);
    const bool is_input = name == "input" || name == "targets";
    if ((is_input || name == "output") && !flow.is_sequences(node)) return {};
    if (name == "aten::scaled_dot_product_attention") {
      const std::optional<int64_t> window = window_of(graph, flow, node);
      if (!window) return {};
      proof.attentions[node] = *window;
      arguments = arguments.first(3);
    } else if (name == "aten::arange" && flow[node].has(Factor::positions)) {
      if (arguments[1].literal.type != SLUICE_VALUE_NONE && arguments[1].literal.as.integer != SLUICE_INT64) return {};
      proof.counters.insert(node);
      arguments = {};
    } else if (!is_input && !treats_positions_apart(graph, flow, node)) {
      return {};
    }
    // The last linear layer is the head.
    if (name == "aten::linear" && std::exchange(is_below_head, true))
      proof.bytes_per_token += bytes_kept(graph, flow, node);
    for (const int64_t source : sources_of(arguments)) proof.is_needed[source] = true;
  }
  return proof;
}

}  // namespace packing
