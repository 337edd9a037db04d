// Rules for operators that read across an axis. Across positions, the padding must hold what leaves the result as it
// is.
#include <cmath>

#include "call.hpp"

namespace dataflow {
namespace {

bool leaves_padding_out(std::string_view family, const Value& x, const Factor& along) {
  const std::optional<double> padding = x.padding_along(along);
  if (!padding) return false;
  if (family == "sum" || family == "any") return padding == 0;
  if (family == "all") return padding == 1;
  if (family == "amin" || family == "min") return is_masked_out(-*padding);
  // Of equal values, argmax takes the first.
  if (family == "argmax" && padding == 0 && (x.is_nonnegative || x.is_bool)) return true;
  const bool takes_highest = family == "amax" || family == "max" || family == "argmax";
  return (takes_highest || family == "logsumexp" || family.ends_with("softmax")) && is_masked_out(padding);
}

Value reduce(const Call& call) {
  const Value& x = call[0];
  const std::vector<Value> dimensions = list_of(call.named("dim"));
  std::vector<bool> is_reduced(x.axes.size(), dimensions.empty());
  for (const Value& dimension : dimensions) is_reduced[place_of(dimension, x.axes.size())] = true;
  Value result;
  Axis across;
  for (size_t i = 0; i < x.axes.size(); ++i) {
    if (is_reduced[i] && !is_fixed(x.axes[i])) across = merged(across, x.axes[i]);
    if (!is_reduced[i]) result.axes.push_back(x.axes[i]);
    if (is_reduced[i] && call.named("keepdim").constant == 1) result.axes.emplace_back();
  }
  if (!across.empty() && !(is_only(across, Factor::positions) && leaves_padding_out(call.family, x, across[0])))
    stop_at(across);
  const bool keeps_zeros = across.empty() && (call.family == "sum" || call.family == "any");
  for (Axis& axis : result.axes) {
    for (Factor& factor : axis) {
      if (!keeps_zeros || factor.padding != 0) factor.padding.reset();
      factor.is_index = false;
    }
  }
  result.is_bool = call.family == "any" || call.family == "all";
  if (call.family == "argmax" && !across.empty()) {
    require(!dimensions.empty());  // or it counts through all axes
    result.position_in = across[0].input;
  }
  const bool gives_places_too = (call.family == "max" || call.family == "min") && !dimensions.empty();
  return gives_places_too ? Value{.items = {result, result}} : result;
}

Value softmax(const Call& call) {
  const int64_t place = place_of(call[1], call[0].axes.size());
  const Axis& across = call[0].axes[place];
  Value result = tensor_of(call[0].axes);
  if (is_fixed(across)) return result;
  if (!is_only(across, Factor::positions) || !leaves_padding_out(call.family, call[0], across[0])) stop_at(across);
  if (call.family != "log_softmax") result.axes[place][0].padding = 0;
  return result;
}

/// The padding comes last, so it reaches nothing else.
Value cumulative(const Call& call) {
  const Axis& across = call[0].axes[place_of(call[1], call[0].axes.size())];
  if (!is_fixed(across) && !is_only(across, Factor::positions)) stop_at(across);
  return tensor_of(call[0].axes);
}

/// For the sum of products along an axis that both have.
void contract(const Call& call, const Axis& one, const Axis& other) {
  if (is_fixed(one) && is_fixed(other)) return;
  if (!is_only(one, Factor::positions)) stop_at(merged(one, other));
  call.match(one, other);
  if (one[0].padding != 0 && other[0].padding != 0) stop_at(one);
}

Axes product_of(const Call& call, Axes left, Axes right) {
  require(!left.empty() && !right.empty());
  const auto pop = [](Axes& axes) {
    Axis last = axes.back();
    axes.pop_back();
    return last;
  };
  Axes own;
  if (right.size() > 1) own.push_back(pop(right));
  contract(call, pop(left), pop(right));
  if (!left.empty()) own.insert(own.begin(), pop(left));
  Axes axes = call.broadcast(left, right);
  axes.insert(axes.end(), own.begin(), own.end());
  return axes;
}

Value matmul(const Call& call) { return tensor_of(product_of(call, call[0].axes, call[1].axes)); }

/// What it adds may be a mask over the columns, as in nn.MultiheadAttention.
Value addmm(const Call& call) {
  const Axes& added = call[0].axes;
  Value result = tensor_of(call.broadcast(added, product_of(call, call[1].axes, call[2].axes)));
  const bool has_columns = !added.empty() && is_only(added.back(), Factor::positions);
  if (has_columns && call.named("beta").constant == 1 && is_masked_out(added.back()[0].padding))
    result.axes.back()[0].padding = -HUGE_VAL;
  return result;
}

Value linear(const Call& call) {
  const Axes weight(call[1].axes.rbegin(), call[1].axes.rend());
  return tensor_of(call.broadcast(product_of(call, call[0].axes, weight), call[2].axes));
}

/// Only with an arrow and without an ellipsis.
Value einsum(const Call& call) {
  std::string equation = call.node.arguments[0].literal.as.string;
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  require(arrow != std::string::npos && equation.find('.') == std::string::npos);
  std::map<char, Axis> axes;
  size_t operand = 0;
  size_t place = 0;
  for (const char letter : equation.substr(0, arrow)) {
    if (letter == ',') {
      ++operand;
      place = 0;
      continue;
    }
    const Axis& own = call[1].items.at(operand).axes.at(place++);
    Axis& known = axes[letter];
    known = call.broadcast({known}, {own})[0];
    if (is_only(own, Factor::positions) && own[0].padding == 0) known[0].padding = 0;
  }
  Axes kept;
  for (const char letter : equation.substr(arrow + 2)) kept.push_back(std::exchange(axes.at(letter), {}));
  Axis across;
  for (const auto& [letter, axis] : axes) across = is_fixed(axis) ? across : merged(across, axis);
  contract(call, across, across);
  return tensor_of(kept);
}

Value attention(const Call& call) {
  Axes query = call[0].axes;
  Axes key = call[1].axes;
  Axes value = call[2].axes;
  const Value& mask = call[3];
  require(query.size() >= 2 && key.size() >= 2 && value.size() >= 2);
  if (call.named("enable_gqa").constant == 1) {
    for (Axes* shared : {&key, &value}) {
      size_of(shared->at(shared->size() - 3));
      shared->at(shared->size() - 3).clear();
    }
  }
  std::swap(key[key.size() - 2], key.back());
  Axes scores = tensor_of(call.broadcast(product_of(call, query, key), mask.axes)).axes;
  const Axis& queries = scores[scores.size() - 2];
  Axis& keys = scores.back();
  const bool is_causal = call.named("is_causal").constant == 1;
  if (is_causal && !is_fixed(queries) && !is_only(queries, Factor::positions)) stop_at(queries);
  if (is_fixed(keys)) return tensor_of(product_of(call, scores, value));
  if (!is_only(keys, Factor::positions)) stop_at(keys);
  const std::optional<double> masked =
      mask.axes.empty() || mask.axes.back().empty() ? std::nullopt : mask.axes.back()[0].padding;
  if (!(mask.is_bool ? masked == 0 : is_masked_out(masked))) {
    if (!is_causal) stop_at(keys);
    call.match(queries, keys);
  }
  keys[0].padding = 0;
  return tensor_of(product_of(call, scores, value));
}

}  // namespace

const Rules& reduction_rules() {
  static const Rules rules = rules_of({{reduce, "sum mean prod amax amin max min argmax argmin any all logsumexp"},
                                       {reduce, "var std norm linalg_vector_norm"},
                                       {softmax, "softmax _softmax log_softmax"},
                                       {cumulative, "cumsum cumprod"},
                                       {matmul, "matmul mm bmm"},
                                       {addmm, "addmm baddbmm"},
                                       {linear, "linear"},
                                       {einsum, "einsum"},
                                       {attention, "scaled_dot_product_attention"}});
  return rules;
}

}  // namespace dataflow
