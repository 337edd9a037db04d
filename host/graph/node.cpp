#include "graph/node.hpp"

#include "graph/arithmetic.hpp"

namespace sluice {
namespace {

Node::Kind kind_of(const std::string& name) {
  if (name == "input" || name == "targets") return Node::Kind::input;
  if (name == "constant") return Node::Kind::constant;
  if (name == "getitem") return Node::Kind::item;
  if (name == "output") return Node::Kind::output;
  return arithmetic().contains(name) ? Node::Kind::arithmetic : Node::Kind::call;
}

/// These may return an argument or a view of it, although their schemas do not say so.
bool hides_an_alias(std::string_view family) {
  constexpr std::array parts{"dropout",     "unsafe_",  "atleast_", "broadcast_tensors", "type_as",        "einsum",
                             "sum_to_size", "meshgrid", "lift",     "conj_physical",     "cartesian_prod", "to_dense"};
  if (family.ends_with("_copy")) return false;
  return family == "data" || family == "set" ||
         std::ranges::any_of(parts, [&](const char* part) { return family.find(part) != std::string_view::npos; });
}

}  // namespace

sluice_value OwnArguments::copy(const sluice_value& literal) {
  const auto& as = literal.as;
  switch (literal.type) {
    case SLUICE_VALUE_INTS: return to_value(integers_.emplace_back(as.integers, as.integers + literal.count));
    case SLUICE_VALUE_FLOATS: return to_value(reals_.emplace_back(as.reals, as.reals + literal.count));
    case SLUICE_VALUE_STRING: return to_value(strings_.emplace_back(as.string));
    case SLUICE_VALUE_STRINGS:
    case SLUICE_VALUE_TENSOR:
    case SLUICE_VALUE_TENSORS: throw Error("a literal cannot hold tensors or a list of strings");
    default: return {.type = literal.type, .as = as};
  }
}

sluice_argument OwnArguments::copy(const sluice_argument& given, int depth) {
  if (given.source >= 0) return value_of(given.source);
  if (given.source == SLUICE_LITERAL) return literal(copy(given.literal));
  if (depth > 0) throw Error("a list cannot hold another");
  std::vector<sluice_argument>& items = lists_.emplace_back();
  std::vector<int64_t> integers;
  for (const sluice_argument& item : std::span(given.items, given.item_count)) {
    const sluice_value own = items.emplace_back(copy(item, depth + 1)).literal;
    if (own.type == SLUICE_VALUE_INT) integers.push_back(own.as.integer);
  }
  if (integers.size() == items.size()) return literal(copy(to_value(integers)));
  return {.source = SLUICE_LIST, .items = items.data(), .item_count = std::ssize(items)};
}

Node::Node(const sluice_node& given)
    : name(given.name),
      label(given.label != nullptr ? given.label : ""),
      kind(kind_of(name)),
      tensor(Tensor::borrow(given.tensor)) {
  if (kind == Kind::call) {
    check(operators().resolve(name.c_str(), &op));
    parameters_ = backend::parameters_of(op);
    within(name, [&] { take_arguments_in_order(arguments_of(given)); });
  } else {
    for (const sluice_argument& argument : arguments_of(given)) arguments.add(argument);
  }
  const std::span own = arguments.all();
  const size_t needed = kind == Kind::item ? 2 : kind == Kind::output ? 1 : 0;
  if (needed > 0 && (own.size() != needed || own[0].source < 0)) throw Error(name, " has the wrong arguments");
  sources = sources_of(own);
  shown = {.size = sizeof shown,
           .name = name.c_str(),
           .arguments = own.data(),
           .argument_count = static_cast<int32_t>(own.size()),
           .flags = given.flags & SLUICE_NODE_NO_GRADIENTS,
           .label = label.empty() ? nullptr : label.c_str(),
           .tensor = tensor.get()};
}

void Node::take_arguments_in_order(std::span<const sluice_argument> given) {
  size_t used = 0;
  for (size_t place = 0; place < parameters_.size(); ++place) {
    const backend::OperatorParameter& parameter = parameters_[place];
    const auto found = std::ranges::find_if(given, [&](const sluice_argument& argument) {
      const char* keyword = argument.literal.name;
      return keyword != nullptr ? parameter.name == keyword : std::cmp_equal(&argument - given.data(), place);
    });
    if (found == given.end() && !parameter.fallback) throw Error("argument \"", parameter.name, "\" is missing");
    arguments.add(found != given.end() ? *found : literal(*parameter.fallback));
    used += found != given.end() ? 1 : 0;
  }
  if (used < given.size()) throw Error("it was given an argument that it does not have, or one twice");
}

bool Node::is_switched_off(std::initializer_list<std::string_view> switches) const {
  for (size_t place = 0; place < parameters_.size(); ++place) {
    if (std::ranges::count(switches, parameters_[place].name) == 0) continue;
    const sluice_value& value = arguments.all()[place].literal;
    const bool is_whole = value.type == SLUICE_VALUE_BOOL || value.type == SLUICE_VALUE_INT;
    if (is_whole ? value.as.integer == 0 : value.type == SLUICE_VALUE_FLOAT && value.as.real == 0) return true;
  }
  return false;
}

std::vector<int64_t> Node::sources_where(const std::function<bool(const backend::OperatorParameter&)>& holds) const {
  std::vector<sluice_argument> chosen;
  for (size_t place = 0; place < parameters_.size(); ++place) {
    if (holds(parameters_[place])) chosen.push_back(arguments.all()[place]);
  }
  return sources_of(chosen);
}

bool Node::draws_random_numbers() const {
  return kind == Kind::call && backend::may_draw_random_numbers(op) &&
         !is_switched_off({"train", "training", "p", "dropout_p", "dropout"});
}

std::vector<int64_t> Node::written_openly() const { return sources_where(&backend::OperatorParameter::is_written); }

std::vector<int64_t> Node::written() const {
  const bool learns_statistics = !is_switched_off({"training", "use_input_stats"});
  return sources_where([&](const backend::OperatorParameter& parameter) {
    return parameter.is_written || (learns_statistics && parameter.name.starts_with("running_"));
  });
}

std::vector<int64_t> Node::aliased() const {
  if (kind == Kind::item || (kind == Kind::call && hides_an_alias(family_of(name)))) return sources;
  return sources_where(&backend::OperatorParameter::is_aliased);
}

}  // namespace sluice
