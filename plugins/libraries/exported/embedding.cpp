// Finds a sample's embedding in a graph that does not name one.
#include <set>

#include "graph.hpp"

namespace exported {
namespace {

using namespace sluice;

bool is_dense(std::string_view family) { return family == "linear" || family == "addmm"; }
bool is_dropout(std::string_view family) { return family.find("dropout") != std::string_view::npos; }

bool stands_between_dense_layers(std::string_view family) {
  static const std::set<std::string_view> families{
      "relu",    "relu6", "leaky_relu", "prelu",    "elu",        "selu",       "gelu",    "silu",
      "mish",    "tanh",  "sigmoid",    "softplus", "hardswish",  "hardtanh",   "view",    "reshape",
      "flatten", "clone", "contiguous", "to",       "batch_norm", "layer_norm", "rms_norm"};
  return families.contains(family) || is_dropout(family);
}

/// For each node, whether the inputs have a part in its value.
std::vector<bool> follow_inputs(const GraphView& graph) {
  std::vector<bool> reached;
  for (int64_t node = 0; node < graph.size(); ++node) {
    const std::string_view family = family_of(graph.name(node));
    const bool reads_input =
        std::ranges::any_of(sources_of(arguments_of(graph[node])), [&](int64_t source) { return reached[source]; });
    reached.push_back(family == "input" || family == "targets" || (reads_input && family != "sym_size"));
  }
  return reached;
}

}  // namespace

std::optional<int64_t> find_embedding(const GraphView& graph, int64_t end, bool of_tokens) {
  const std::vector<bool> reached = follow_inputs(graph);
  const auto family = [&](int64_t node) { return family_of(graph.name(node)); };
  const auto before = [&](int64_t node) -> std::optional<int64_t> {
    for (const int64_t source : sources_of(arguments_of(graph[node]))) {
      if (reached[source]) return source;
    }
    return {};
  };

  std::optional<int64_t> found;
  for (std::optional at = end; at; at = before(*at)) {
    if (is_dense(family(*at))) {
      found = before(*at);
    } else if (!found && family(*at).starts_with("conv")) {
      found = before(*at);
      break;
    } else if (found && !stands_between_dense_layers(family(*at))) {
      break;
    }
  }
  while (found && is_dropout(family(*found))) found = before(*found);
  if (found && of_tokens && family(*found) == "select" && graph[*found].arguments[1].literal.as.integer == 1)
    found = before(*found);
  return found;
}

}  // namespace exported
