// Finds a sample's embedding in a graph that does not name one.
#include <set>

#include "graph.hpp"

namespace exported {
namespace {

/// "aten::relu_" and "aten::view.dtype" as "relu" and "view".
std::string_view family_of(std::string_view name) {
  if (name.starts_with("aten::")) name.remove_prefix(std::string_view("aten::").size());
  name = name.substr(0, name.find('.'));
  return name.ends_with('_') ? name.substr(0, name.size() - 1) : name;
}

bool is_dense(std::string_view family) { return family == "linear" || family == "addmm"; }
bool is_dropout(std::string_view family) { return family.find("dropout") != std::string_view::npos; }

bool stands_between_dense_layers(std::string_view family) {
  static const std::set<std::string_view> families{
      "relu",    "relu6", "leaky_relu", "prelu",    "elu",        "selu",       "gelu",    "silu",
      "mish",    "tanh",  "sigmoid",    "softplus", "hardswish",  "hardtanh",   "view",    "reshape",
      "flatten", "clone", "contiguous", "to",       "batch_norm", "layer_norm", "rms_norm"};
  return families.contains(family) || is_dropout(family);
}

}  // namespace

std::vector<bool> Graph::follow_inputs(size_t first_input) const {
  std::vector<bool> reached(last_reader_.size() - nodes_.size(), true);
  std::fill_n(reached.begin(), first_input, false);
  const auto is_reached = [&](const Argument& argument) { return argument.source && reached[*argument.source]; };
  for (const Node& node : nodes_) {
    const bool reads_input = std::ranges::any_of(node.arguments, [&](const Argument& argument) {
      return is_reached(argument) || std::ranges::any_of(argument.items, is_reached);
    });
    reached.push_back(reads_input && family_of(node.name) != "sym_size");
  }
  return reached;
}

void Graph::offer_embedding(size_t first_input, bool of_tokens) {
  if (has_output("embedding") || (!has_output("output") && !has_output("loss"))) return;
  const size_t given = last_reader_.size() - nodes_.size();
  const std::vector<bool> reached = follow_inputs(first_input);
  const auto family = [&](size_t value) { return value < given ? "" : family_of(nodes_[value - given].name); };
  const auto before = [&](size_t value) -> std::optional<size_t> {
    if (value < given) return {};
    for (const Argument& argument : nodes_[value - given].arguments) {
      for (const Argument& item : argument.is_list ? std::span(argument.items) : std::span(&argument, 1)) {
        if (item.source && reached[*item.source]) return item.source;
      }
    }
    return {};
  };

  std::optional<size_t> found;
  for (std::optional at = outputs_.at(has_output("output") ? "output" : "loss"); at; at = before(*at)) {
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
  if (found && of_tokens && family(*found) == "select" &&
      nodes_[*found - given].arguments.at(1).literal.as.integer == 1)
    found = before(*found);
  if (!found) return;
  outputs_["embedding"] = *found;
  found_embedding_ = true;
  for (Node& node : nodes_) std::erase(node.last_uses, *found);
}

}  // namespace exported
