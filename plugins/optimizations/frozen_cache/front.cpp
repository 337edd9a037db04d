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

Obstacle obstacle_of(dataflow::Obstacle found) {
  if (found == dataflow::Obstacle::other_samples) return Obstacle::other_samples;
  return found == dataflow::Obstacle::padding ? Obstacle::padding : Obstacle::unknown;
}

}  // namespace

bool Front::holds_for(const sluice_batch& batch) const {
  return conditions.hold_for(batch) && std::ranges::all_of(ends, [&](const End& end) {
           return end.form == Part::whole || slot(batch, input_slot(end.positions.input)).size(1) >= least_length;
         });
}

FrontFinder::FrontFinder(const GraphView& graph, const sluice_run& run)
    : graph_(graph), flow_(graph), is_alone_(flow_.is_for_one_sample() && flow_.conditions().aligned.empty()) {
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
  const bool is_unproven = !is_alone_ && flow_[node].obstacle != dataflow::Obstacle::none;
  // Even for one sample, a batch norm that learns has something to do.
  const bool writes_state = graph_.has(node, SLUICE_NODE_WRITES) && family.ends_with("norm");
  if (family == "targets" || family == "output" || is_unproven || writes_state ||
      graph_.has(node, SLUICE_NODE_RANDOM) || (parameter != nullptr && parameter->role == SLUICE_TRAINABLE)) {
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
  const std::span arguments = is_nameless ? std::span<const sluice_argument>() : arguments_of(graph_[node]);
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

Obstacle FrontFinder::first_obstacle() const {
  for (int64_t node = 0; node < graph_.size() && !is_alone_; ++node) {
    const auto is_frozen = [&](int64_t source) { return stages_[source] != Stage::changing; };
    if (flow_[node].obstacle != dataflow::Obstacle::none &&
        std::ranges::all_of(sources_of(arguments_of(graph_[node])), is_frozen)) {
      return obstacle_of(flow_[node].obstacle);
    }
  }
  return Obstacle::no_front;
}

std::optional<End> FrontFinder::end_at(int64_t result, const std::vector<bool>& is_member) const {
  End end;
  end.is_only_embedding = std::ranges::all_of(readers_of(graph_[result]), [&](int64_t reader) {
    const char* output = graph_.name(reader) == "output" ? graph_[reader].label : "";
    return is_member[reader] || std::string_view(output) == SLUICE_EMBEDDING;
  });
  if (is_alone_ || flow_.is_rows(result)) return end;
  if (!flow_.is_sequences(result)) return {};
  end.positions = flow_[result].axes[1][0];
  end.form = end.is_only_embedding && flow_.is_embedding_of_tokens(result) ? Part::token_mean : Part::tokens;
  end.positions.padding = end.form == Part::tokens ? flow_[result].padding_along(end.positions) : std::nullopt;
  return end;
}

/// The cache keeps nothing of the padding, so the rest of the graph must be known to take no notice of what is there.
Obstacle FrontFinder::reader_of_padding(const Front& front) const {
  std::vector<bool> has_other_padding(graph_.size());
  for (size_t i = 0; i < front.results.size(); ++i)
    has_other_padding[front.results[i]] = front.ends[i].form != Part::whole;
  for (int64_t node = 0; node < graph_.size(); ++node) {
    const auto reaches_it = [&](int64_t source) -> bool { return has_other_padding[source]; };
    if (std::ranges::binary_search(front.members, node) ||
        std::ranges::none_of(sources_of(arguments_of(graph_[node])), reaches_it)) {
      continue;
    }
    if (flow_[node].obstacle != dataflow::Obstacle::none) return obstacle_of(flow_[node].obstacle);
    has_other_padding[node] = flow_[node].has(dataflow::Factor::positions);
    if (graph_.name(node) == "output" && has_other_padding[node] &&
        (std::string_view(graph_[node].label) != SLUICE_EMBEDDING || !flow_.is_embedding_of_tokens(node))) {
      return Obstacle::padding;
    }
  }
  return Obstacle::none;
}

std::variant<Front, Obstacle> FrontFinder::front_up_to(const std::vector<uint64_t>& ends) const {
  if (ends.empty()) return first_obstacle();
  if (writes_weights_) return Obstacle::no_front;
  Front front{.conditions = flow_.conditions(), .least_length = flow_.least_length()};
  std::vector<bool> is_member(graph_.size());
  for (const uint64_t end : ends) {
    int64_t node = 0;
    while (node < graph_.size() && (signatures_[node] != end || is_member[node])) ++node;
    if (node == graph_.size() || stages_[node] != Stage::front) return Obstacle::no_front;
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
    const std::optional<End> end = end_at(result, is_member);
    if (!end) return Obstacle::odd_results;
    front.ends.push_back(*end);
  }
  if (const Obstacle obstacle = reader_of_padding(front); obstacle != Obstacle::none) return obstacle;
  return front;
}

}  // namespace frozen
