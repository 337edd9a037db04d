#include "dataflow.hpp"

#include <sluice/batch.hpp>

#include "call.hpp"

namespace dataflow {

using namespace sluice;

namespace {

Rule rule_in(const Rules& rules, std::string_view name) {
  auto found = rules.find(name);
  if (found == rules.end()) found = rules.find(family_of(name));
  return found != rules.end() ? found->second : nullptr;
}

Rule moving_rule(std::string_view name) {
  return rule_in(name.starts_with("aten::") ? view_rules() : host_rules(), name);
}

Rule computing_rule(std::string_view name) {
  if (!name.starts_with("aten::")) return nullptr;
  for (const Rules* rules : {&elementwise_rules(), &reduction_rules(), &layer_rules()}) {
    if (const Rule rule = rule_in(*rules, name)) return rule;
  }
  return nullptr;
}

Value number_of(double number) { return {.constant = number, .is_nonnegative = number >= 0}; }

Value whole_number_of(int64_t number) {
  Value value = number_of(static_cast<double>(number));
  value.size = axis_of(number);
  return value;
}

Value literal_of(const sluice_value& literal) {
  Value value;
  switch (literal.type) {
    case SLUICE_VALUE_NONE: value.is_none = true; break;
    case SLUICE_VALUE_BOOL:
    case SLUICE_VALUE_INT: return whole_number_of(literal.as.integer);
    case SLUICE_VALUE_FLOAT: return number_of(literal.as.real);
    case SLUICE_VALUE_INTS:
      for (const int64_t item : std::span(literal.as.integers, literal.count))
        value.items.push_back(whole_number_of(item));
      break;
    case SLUICE_VALUE_FLOATS:
      for (const double item : std::span(literal.as.reals, literal.count)) value.items.push_back(number_of(item));
      break;
    default: break;
  }
  return value;
}

Value constant_of(const Tensor& tensor) {
  Value value{.is_bool = tensor.dtype() == SLUICE_BOOL};
  for (const int64_t size : tensor.shape()) value.axes.push_back(axis_of(size));
  return value;
}

/// No computation may read the batch's size, its padded length or a sample's place in it.
void require_no_layout(const Value& value) {
  if (value.size && !is_fixed(*value.size)) stop_at(*value.size);
  if (value.numbers_samples()) throw Stop{Obstacle::other_samples};
  std::ranges::for_each(value.items, require_no_layout);
}

/// Two axes of samples have an element for each pair of them.
void require_no_pairs(const Value& value) {
  int64_t count = 0;
  for (const Axis& axis : value.axes) count += std::ranges::count(axis, Factor::samples, &Factor::kind);
  if (count > 1) throw Stop{Obstacle::other_samples};
  std::ranges::for_each(value.items, require_no_pairs);
}

std::string_view schema_of(const sluice_node& node) {
  return std::string_view(node.name).starts_with("aten::") ? Operator(node.name).info().schema : "";
}

}  // namespace

bool Conditions::hold_for(const sluice_batch& batch) const {
  const Tensor lengths = slot(batch, SLUICE_INPUT_LENGTHS);
  for (const auto& [one, other] : aligned) {
    for (int64_t row = 0; row < lengths.size(0); ++row) {
      const int64_t* own = lengths.data<int64_t>() + (row * lengths.size(1));
      if (own[one] == 0 || own[one] != own[other]) return false;
    }
  }
  return true;
}

const char* reason_for(Obstacle obstacle) {
  switch (obstacle) {
    case Obstacle::other_samples: return "a sample's values depend on other samples";
    case Obstacle::padding: return "a sample's values may depend on the padding";
    default: return "an operator of which it cannot tell whether it reads the padding or other samples";
  }
}

Dataflow::Dataflow(const GraphView& graph) : graph_(graph), last_writes_(graph.size(), -1) {
  for (int64_t node = 0; node < graph.size(); ++node) {
    try {
      values_.push_back(evaluate(node));
    } catch (const Stop& stop) {
      values_.push_back({.obstacle = stop.obstacle});
    } catch (const std::out_of_range&) {  // an overload with other arguments or axes than its family's rule expects
      values_.push_back({.obstacle = Obstacle::unknown});
    }
    follow_memory(node);
  }
}

Value Dataflow::input(int64_t node) {
  const std::span given = arguments_of(graph_[node]);
  require(given.size() >= 3 && given[2].literal.type == SLUICE_VALUE_INTS && given[2].literal.count > 0);
  const int64_t number = given[0].literal.as.integer;
  const std::span shape(given[2].literal.as.integers, given[2].literal.count);
  Value value{.axes = {shape[0] < 0 ? Axis{{Factor::samples}} : Axis()},
              .is_bool = given[1].literal.as.integer == SLUICE_BOOL};
  is_for_one_sample_ = shape[0] == 1;
  for (const int64_t size : shape.subspan(1)) {
    if (size >= 0) {
      value.axes.push_back(axis_of(size));
      continue;
    }
    require(given.size() == 5);
    value.axes.push_back({{.kind = Factor::positions, .input = number, .padding = given[3].literal.as.real}});
    conditions_.aligned.emplace(number, number);
    least_length_ = std::max(least_length_, given[4].literal.as.integer);
  }
  return value;
}

Value Dataflow::argument(const sluice_argument& given, bool reads_elements) const {
  if (given.source == SLUICE_LITERAL) return literal_of(given.literal);
  if (given.source >= 0) {
    // A write has changed it since, through another view of its memory.
    require(!reads_elements || last_writes_[owners_[given.source]] <= given.source);
    return values_[given.source];
  }
  Value list;
  for (const sluice_argument& item : std::span(given.items, given.item_count))
    list.items.push_back(argument(item, reads_elements));
  return list;
}

Value Dataflow::evaluate(int64_t node) {
  const std::string_view name = graph_.name(node);
  if (name == "input" || name == "targets") return input(node);
  if (name == "constant") return constant_of(Tensor::borrow(graph_[node].tensor));
  for (const int64_t source : sources_of(arguments_of(graph_[node]))) {
    if (values_[source].obstacle != Obstacle::none) return values_[source];
  }
  Call call{graph_[node], family_of(name), schema_of(graph_[node]), {}, conditions_};
  for (const sluice_argument& given : arguments_of(graph_[node]))
    call.arguments.push_back(argument(given, call.family != "sym_size"));
  Rule rule = moving_rule(name);
  if (rule == nullptr) {
    std::ranges::for_each(call.arguments, require_no_layout);
    rule = computing_rule(name);
  }
  require(rule != nullptr && call.named("out").is_none);
  Value result = rule(call);
  require_no_pairs(result);
  return result;
}

void Dataflow::follow_memory(int64_t node) {
  const std::span arguments = arguments_of(graph_[node]);
  const std::vector<int64_t> sources = sources_of(arguments);
  const std::string_view schema = schema_of(graph_[node]);
  const std::string_view family = family_of(graph_.name(node));
  const bool is_known = moving_rule(graph_.name(node)) != nullptr || computing_rule(graph_.name(node)) != nullptr;
  const bool may_share = schema.find("Tensor(") != std::string_view::npos || !is_known || family == "getitem" ||
                         family == "type_as" || family == "einsum" || family == "broadcast_tensors" ||
                         family == "_unsafe_view" || family.ends_with("dropout");
  owners_.push_back(may_share && !sources.empty() ? owners_[sources[0]] : node);
  const uint64_t written = schema.empty() ? 0 : Operator(graph_[node].name).info().written;
  for (size_t place = 0; place < arguments.size(); ++place) {
    if (((written >> place) & 1U) == 0) continue;
    for (const int64_t target : sources_of(arguments.subspan(place, 1))) last_writes_[owners_[target]] = node;
  }
}

int64_t Dataflow::origin_of(int64_t node) const {
  for (const int64_t source : sources_of(arguments_of(graph_[node]))) {
    if (values_[source].obstacle != Obstacle::none) return origin_of(source);
  }
  return node;
}

bool Dataflow::is_rows(int64_t node) const {
  const Value& value = values_[node];
  return !value.axes.empty() && is_only(value.axes[0], Factor::samples) && !value.has(Factor::positions) &&
         !value.numbers_samples();
}

bool Dataflow::is_sequences(int64_t node) const {
  const Axes& axes = values_[node].axes;
  return axes.size() >= 2 && is_only(axes[0], Factor::samples) && is_only(axes[1], Factor::positions) &&
         std::all_of(axes.begin() + 2, axes.end(), is_fixed) && !values_[node].numbers_samples();
}

bool Dataflow::is_embedding_of_tokens(int64_t node) const {
  if (!is_sequences(node) || values_[node].axes.size() != 3) return false;
  const int64_t input = values_[node].axes[1][0].input;
  return input == 0 || conditions_.aligned.contains({0, input}) || conditions_.aligned.contains({input, 0});
}

}  // namespace dataflow
