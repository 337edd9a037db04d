// An operator's call as its rule sees it, and what the rules share.
#pragma once

#include <map>

#include "dataflow.hpp"

namespace dataflow {

/// Thrown by a rule.
struct Stop {
  Obstacle obstacle = Obstacle::unknown;
};

/// Stops unless a rule's own premise holds.
void require(bool premise);
/// For an operator that reads across this axis.
[[noreturn]] void stop_at(const Axis& axis);

Axis axis_of(int64_t size);
/// One axis that runs over `outer`, and within that over `inner`.
Axis merged(Axis outer, const Axis& inner);
/// Stops unless it is fixed.
int64_t size_of(const Axis& axis);
/// A tensor of that shape, of whose elements nothing is known.
Value tensor_of(Axes axes);
/// Stops unless it is a literal.
int64_t integer_of(const Value& number);
/// A place among `count`, which may be counted from the end.
int64_t place_of(const Value& number, size_t count);
/// A list's items, or a lone value as the only one.
std::vector<Value> list_of(const Value& given);
/// Whether a score is so low that it has no share in a softmax or a maximum.
bool is_masked_out(std::optional<double> score);

struct Call {
  const sluice_node& node;
  std::string_view family;
  std::string_view schema;
  std::vector<Value> arguments;
  Conditions& conditions;

  const Value& operator[](size_t place) const { return arguments.at(place); }
  /// The argument that the schema names so; none if there is no such one.
  const Value& named(std::string_view name) const;
  /// The type that it converts to or makes, if it names one.
  std::optional<sluice_dtype> dtype() const;

  /// Stops unless the two run over the same things in the same order.
  void match(const Axis& one, const Axis& other) const;
  Axes broadcast(Axes one, Axes other) const;
};

using Rule = Value (*)(const Call&);
/// By an operator's name, or else by its family's.
using Rules = std::map<std::string_view, Rule>;
/// Each rule comes with its names, parted by spaces.
Rules rules_of(std::initializer_list<std::pair<Rule, std::string_view>> table);

/// For the nodes that are no operators.
const Rules& host_rules();
/// These only make, move or pick elements, so they alone may be given the batch's sizes and the samples' numbers.
const Rules& view_rules();
const Rules& elementwise_rules();
const Rules& reduction_rules();
const Rules& layer_rules();

}  // namespace dataflow
