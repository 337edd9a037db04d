#include "call.hpp"

#include <ranges>

namespace dataflow {

void require(bool premise) {
  if (!premise) throw Stop{};
}

void stop_at(const Axis& axis) {
  if (std::ranges::count(axis, Factor::samples, &Factor::kind) > 0) throw Stop{Obstacle::other_samples};
  throw Stop{is_fixed(axis) ? Obstacle::unknown : Obstacle::padding};
}

Axis axis_of(int64_t size) { return size == 1 ? Axis() : Axis{{.size = size}}; }

Axis merged(Axis outer, const Axis& inner) {
  for (const Factor& factor : inner) {
    if (!outer.empty() && outer.back().kind == Factor::fixed && factor.kind == Factor::fixed) {
      outer.back().size *= factor.size;
    } else {
      outer.push_back(factor);
    }
  }
  return outer;
}

int64_t size_of(const Axis& axis) {
  if (!is_fixed(axis)) stop_at(axis);
  return axis.empty() ? 1 : axis[0].size;
}

Value tensor_of(Axes axes) {
  for (Axis& axis : axes) {
    for (Factor& factor : axis) factor = {factor.kind, factor.size, factor.input};
  }
  return {.axes = std::move(axes)};
}

int64_t integer_of(const Value& number) {
  require(number.size.has_value());
  return size_of(*number.size);
}

int64_t place_of(const Value& number, size_t count) {
  const int64_t given = integer_of(number);
  const int64_t place = given < 0 ? given + static_cast<int64_t>(count) : given;
  require(place >= 0 && std::cmp_less(place, count));
  return place;
}

std::vector<Value> list_of(const Value& given) { return given.size ? std::vector{given} : given.items; }

bool is_masked_out(std::optional<double> score) { return score && *score <= -1e4; }

Rules rules_of(std::initializer_list<std::pair<Rule, std::string_view>> table) {
  Rules rules;
  for (const auto& [rule, names] : table) {
    for (const auto name : std::views::split(names, ' ')) rules[{name.begin(), name.end()}] = rule;
  }
  return rules;
}

const Value& Call::named(std::string_view name) const {
  static const Value none{.is_none = true};
  // A schema reads "aten::sum(Tensor(a) self, int[1]? dim=[0, 1], *, bool keepdim=False) -> Tensor".
  size_t place = 0;
  int depth = 0;
  for (size_t at = schema.find('('); at < schema.size(); ++at) {
    const char letter = schema[at];
    if (letter == '(' || letter == '[') ++depth;
    if ((letter == ')' || letter == ']') && --depth == 0) break;
    if (depth > 1) continue;
    if (letter == ',' && schema[at - 1] != '*') ++place;
    const std::string_view rest = schema.substr(at + 1);
    if (letter == ' ' && rest.substr(0, rest.find_first_of(" ,=)")) == name) return arguments.at(place);
  }
  return none;
}

std::optional<sluice_dtype> Call::dtype() const {
  for (const sluice_argument& argument : sluice::arguments_of(node)) {
    if (argument.literal.type == SLUICE_VALUE_DTYPE) return static_cast<sluice_dtype>(argument.literal.as.integer);
  }
  return {};
}

void Call::match(const Axis& one, const Axis& other) const {
  require(one.size() == other.size());
  for (size_t i = 0; i < one.size(); ++i) {
    require(one[i].kind == other[i].kind && one[i].size == other[i].size);
    if (one[i].kind == Factor::positions) conditions.aligned.emplace(one[i].input, other[i].input);
  }
}

Axes Call::broadcast(Axes one, Axes other) const {
  if (one.size() < other.size()) std::swap(one, other);
  other.insert(other.begin(), one.size() - other.size(), Axis());
  for (size_t i = 0; i < one.size(); ++i) {
    if (one[i].empty()) one[i] = other[i];
    if (!other[i].empty()) match(one[i], other[i]);
  }
  return one;
}

}  // namespace dataflow
