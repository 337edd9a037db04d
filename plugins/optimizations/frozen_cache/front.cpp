#include "front.hpp"

#include <sluice/embeddings.h>
#include <xxhash.h>

#include <map>
#include <sluice/listener.hpp>

namespace frozen {

using namespace sluice;

namespace {

bool is_product(std::string_view family) {
  constexpr std::array names{"linear", "addmm", "matmul", "mm", "bmm", "einsum", "lstm", "gru"};
  return family.starts_with("conv") || std::ranges::count(names, family) > 0;
}

void describe(const sluice_argument& argument, const std::vector<uint64_t>& signatures, std::string& out) {
  if (argument.source >= 0) out += text('#', signatures[argument.source]);
  for (const sluice_argument& item : std::span(argument.items, argument.item_count)) describe(item, signatures, out);
  const sluice_value& value = argument.literal;
  switch (value.type) {
    case SLUICE_VALUE_NONE:
    case SLUICE_VALUE_DEVICE: break;
    case SLUICE_VALUE_STRING: out += value.as.string; break;
    case SLUICE_VALUE_FLOAT: out += text('f', value.as.real); break;
    case SLUICE_VALUE_INTS: out += text(std::span(value.as.integers, value.count)); break;
    case SLUICE_VALUE_FLOATS: out += text(std::span(value.as.reals, value.count)); break;
    default: out += text(value.as.integer);
  }
  out += ';';
}

}  // namespace

FrontFinder::FrontFinder(const GraphView& graph, const sluice_run& run) : graph_(graph) {
  std::map<sluice_tensor*, const sluice_parameter*> declared;
  for (const sluice_parameter* parameter : parameters(run)) declared[parameter->tensor] = parameter;
  for (int64_t node = 0; node < graph.size(); ++node) {
    const sluice_parameter* parameter = declared[graph[node].tensor];
    stages_.push_back(stage_of(node, parameter));
    signatures_.push_back(signature_of(node, parameter));
    writes_weights_ |= parameter != nullptr && parameter->role <= SLUICE_FROZEN && graph.has(node, SLUICE_NODE_WRITTEN);
  }
}

FrontFinder::Stage FrontFinder::stage_of(int64_t node, const sluice_parameter* parameter) const {
  const std::string_view family = family_of(graph_.name(node));
  const bool mixes_samples = family == "batch_norm" && graph_[node].arguments[5].literal.as.integer != 0;
  if (family == "targets" || family == "output" || mixes_samples || graph_.has(node, SLUICE_NODE_RANDOM) ||
      (parameter != nullptr && parameter->role == SLUICE_TRAINABLE)) {
    return Stage::changing;
  }
  Stage stage = family == "input" ? Stage::from_inputs : Stage::fixed;
  for (const int64_t source : sources_of(arguments_of(graph_[node]))) stage = std::max(stage, stages_[source]);
  // What comes before the first weight, such as a mask, is cheap and may be large, so it is computed each time.
  if (stage == Stage::from_inputs && (is_product(family) || family == "embedding")) return Stage::front;
  return stage < Stage::front && graph_.has(node, SLUICE_NODE_WRITTEN) ? Stage::changing : stage;
}

uint64_t FrontFinder::signature_of(int64_t node, const sluice_parameter* parameter) const {
  // A dropout that draws nothing is the same in training and in evaluation, whatever its arguments say.
  const bool is_idle = family_of(graph_.name(node)).ends_with("dropout") && !graph_.has(node, SLUICE_NODE_RANDOM);
  std::string described = text(graph_.name(node), ';', parameter != nullptr ? parameter->name : "");
  const bool is_nameless = graph_.name(node) == "input" || (graph_.name(node) == "constant" && parameter == nullptr);
  if (is_nameless) described += text(node);
  const std::span arguments = arguments_of(graph_[node]);
  for (const sluice_argument& argument : is_idle ? arguments.first(1) : arguments)
    describe(argument, signatures_, described);
  return XXH3_64bits(described.data(), described.size());
}

std::vector<uint64_t> FrontFinder::ends() const {
  std::vector<uint64_t> found;
  bool has_product = false;
  for (int64_t node = 0; node < graph_.size(); ++node) {
    if (stages_[node] != Stage::front) continue;
    has_product |= is_product(family_of(graph_.name(node)));
    if (std::ranges::any_of(readers_of(graph_[node]), [&](int64_t reader) { return stages_[reader] != Stage::front; }))
      found.push_back(signatures_[node]);
  }
  return has_product ? found : std::vector<uint64_t>();
}

std::optional<Front> FrontFinder::front_up_to(const std::vector<uint64_t>& ends) const {
  if (ends.empty() || writes_weights_) return {};  // the host does not undo a rehearsal's writes to weights
  Front front;
  std::vector<bool> is_member(graph_.size());
  for (const uint64_t end : ends) {
    int64_t node = 0;
    while (node < graph_.size() && (signatures_[node] != end || is_member[node])) ++node;
    if (node == graph_.size() || stages_[node] != Stage::front) return {};
    front.results.push_back(node);
    is_member[node] = true;
  }
  for (int64_t node = graph_.size() - 1; node >= 0; --node) {
    for (const int64_t source : sources_of(arguments_of(graph_[node])))
      is_member[source] = is_member[source] || (is_member[node] && stages_[source] == Stage::front);
  }
  const auto is_result = [&](int64_t node) { return std::ranges::count(front.results, node) > 0; };
  for (int64_t node = 0; node < graph_.size(); ++node) {
    // A value of the front that nothing needs, such as one of several results, must go with it.
    const auto is_inner = [&](int64_t source) { return is_member[source] && !is_result(source); };
    if (stages_[node] == Stage::front && std::ranges::any_of(sources_of(arguments_of(graph_[node])), is_inner))
      is_member[node] = true;
    if (is_member[node]) front.members.push_back(node);
    if (is_member[node] || !graph_.has(node, SLUICE_NODE_WRITES) || graph_.name(node) == "aten::batch_norm") continue;
    const int64_t target = graph_[node].arguments[0].source;
    front.rest_writes |= target < 0 || graph_.name(target) != "constant";
  }
  for (const int64_t result : front.results) {
    front.is_only_embedding.push_back(std::ranges::all_of(readers_of(graph_[result]), [&](int64_t reader) {
      const char* output = graph_.name(reader) == "output" ? graph_[reader].label : "";
      return is_member[reader] || std::string_view(output) == SLUICE_EMBEDDING;
    }));
  }
  return front;
}

}  // namespace frozen
