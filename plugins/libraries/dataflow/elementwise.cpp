// Rules for operators that work on each element by itself. They fold what the padding holds as a compiler folds
// constants.
#include <cmath>

#include "call.hpp"

namespace dataflow {
namespace {

using Known = std::optional<double>;
/// The result's element, from what is known of each argument's.
using Fold = Known (*)(const Call&, const std::vector<Known>&);

Known unknown(const Call& /*call*/, const std::vector<Known>& /*x*/) { return {}; }
Known zero_at_zero(const Call& /*call*/, const std::vector<Known>& x) { return x[0] == 0 ? x[0] : Known(); }

Known sum(const Call& call, const std::vector<Known>& x) {
  const Value& alpha = call.named("alpha");
  if (alpha.constant != 1 || (call[0].is_bool && call[1].is_bool)) return {};
  const auto signed_as = [](Known term, bool negates) { return term && negates ? Known(-*term) : term; };
  const Known one = signed_as(x[0], call.family == "rsub");
  const Known other = signed_as(x[1], call.family == "sub");
  if (one && other) return *one + *other;
  return is_masked_out(one) || is_masked_out(other) ? Known(-HUGE_VAL) : Known();
}

Known product(const Call& /*call*/, const std::vector<Known>& x) {
  if (x[0] == 0 || x[1] == 0) return 0;
  return x[0] && x[1] ? Known(*x[0] * *x[1]) : Known();
}

Known quotient(const Call& call, const std::vector<Known>& x) {
  if (x[1] == 0 || x.size() > 2) return {};  // a third argument rounds
  return x[0] && x[1] ? Known(*x[0] / *x[1]) : zero_at_zero(call, x);
}

Known negative(const Call& /*call*/, const std::vector<Known>& x) { return x[0] ? Known(-*x[0]) : Known(); }
Known logarithm(const Call& /*call*/, const std::vector<Known>& x) { return x[0] == 0 ? Known(-HUGE_VAL) : Known(); }
Known exponential(const Call& /*call*/, const std::vector<Known>& x) {
  return is_masked_out(x[0]) ? Known(0) : Known();
}

Known compared(const Call& call, const std::vector<Known>& x) {
  if (!x[0] || !x[1]) return {};
  if (*x[0] == *x[1]) return call.family == "eq" || call.family == "le" || call.family == "ge";
  return call.family == "ne" || call.family[0] == (*x[0] < *x[1] ? 'l' : 'g');
}

Known both(const Call& /*call*/, const std::vector<Known>& x) {
  if (x[0] == 0 || x[1] == 0) return 0;
  return x[0] == 1 && x[1] == 1 ? x[0] : Known();
}

Known either(const Call& call, const std::vector<Known>& x) {
  if (x[0] == 0 && x[1] == 0) return 0;
  return call[0].is_bool && call[1].is_bool && (x[0] == 1 || x[1] == 1) ? Known(1) : Known();
}

Known opposite(const Call& call, const std::vector<Known>& x) {
  return x[0] && (call[0].is_bool || call.family == "logical_not") ? Known(x[0] == 0) : Known();
}

Known chosen(const Call& call, const std::vector<Known>& x) {
  const bool is_where = call.family == "where";
  const Known condition = x.at(is_where ? 0 : 1);
  const Known if_true = x.at(is_where ? 1 : 2);
  const Known if_false = x.at(is_where ? 2 : 0);
  if (!condition) return if_true == if_false ? if_true : Known();
  return condition != 0 ? if_true : if_false;
}

/// The operand's factor that lies along factor `part` of the result's axis `from_end`; null if it is broadcast there.
const Factor* factor_along(const Value& operand, size_t from_end, size_t part) {
  if (from_end > operand.axes.size()) return nullptr;
  const Axis& axis = operand.axes[operand.axes.size() - from_end];
  return axis.empty() ? nullptr : &axis[part];
}

/// Calls `visit(factor, from_end, part)` for each factor of positions.
void each_position(Value& value, const auto& visit) {
  for (size_t from_end = 1; from_end <= value.axes.size(); ++from_end) {
    Axis& axis = value.axes[value.axes.size() - from_end];
    for (size_t part = 0; part < axis.size(); ++part) {
      if (axis[part].kind == Factor::positions) visit(axis[part], from_end, part);
    }
  }
}

template <Fold fold>
Value elementwise(const Call& call) {
  Axes axes;
  for (const Value& operand : call.arguments) axes = call.broadcast(axes, operand.axes);
  Value result = tensor_of(axes);
  const auto folded = [&](const auto& known_of) {
    std::vector<Known> known;
    known.reserve(call.arguments.size());
    for (const Value& operand : call.arguments) known.push_back(known_of(operand));
    const Known number = fold(call, known);
    return number && !std::isnan(*number) ? number : Known();
  };
  result.constant = folded([](const Value& operand) { return operand.constant; });
  each_position(result, [&](Factor& factor, size_t from_end, size_t part) {
    factor.padding = folded([&](const Value& operand) {
      const Factor* own = factor_along(operand, from_end, part);
      return own != nullptr ? operand.padding_along(*own) : operand.constant;
    });
  });
  return result;
}

Value add(const Call& call) {
  return call[1].size && call[1].constant == 0 && !call[0].is_bool ? call[0] : elementwise<sum>(call);
}

Value multiply(const Call& call) {
  Value result = elementwise<product>(call);
  result.is_bool = call[0].is_bool && call[1].is_bool;
  result.is_nonnegative = (call[0].is_nonnegative || call[0].is_bool) && (call[1].is_nonnegative || call[1].is_bool);
  return result;
}

/// Two positions may be compared, as for a causal mask: one in the padding comes after one that is not.
Value compare(const Call& call) {
  Value result = elementwise<compared>(call);
  result.is_bool = true;
  if (call[0].counted() == nullptr || call[1].counted() == nullptr) return result;
  if (call[0].counted()->input != call[1].counted()->input) return result;
  each_position(result, [&](Factor& factor, size_t from_end, size_t part) {
    const bool is_first = factor_along(call[0], from_end, part) == call[0].counted();
    const bool is_second = factor_along(call[1], from_end, part) == call[1].counted();
    if (is_first != is_second) factor.padding = compared(call, {is_first, is_second});
  });
  return result;
}

template <Fold fold>
Value logical(const Call& call) {
  Value result = elementwise<fold>(call);
  result.is_bool = call.family.starts_with("logical") || std::ranges::all_of(call.arguments, &Value::is_bool);
  return result;
}

Value masked_fill(const Call& call) {
  Value result = elementwise<chosen>(call);
  result.is_bool = call[0].is_bool;
  return result;
}

Value unreduced_loss(const Call& call) {
  const Value result = elementwise<unknown>(call);
  if (call.named("reduction").constant != 0) std::ranges::for_each(result.axes, size_of);
  return call.named("reduction").constant == 0 ? result : Value();
}

Value broadcast_tensors(const Call& call) {
  Axes axes;
  for (const Value& operand : call[0].items) axes = call.broadcast(axes, operand.axes);
  return {.items = std::vector(call[0].items.size(), tensor_of(axes))};
}

/// tril and triu. Beside a row that is no padding, a column that is lies above the diagonal.
Value triangle(const Call& call) {
  Value result = tensor_of(call[0].axes);
  result.is_bool = call[0].is_bool;
  require(result.axes.size() >= 2);
  const Axis& rows = result.axes[result.axes.size() - 2];
  Axis& columns = result.axes.back();
  if (is_fixed(rows) && is_fixed(columns)) return result;
  if (!is_only(rows, Factor::positions)) stop_at(merged(rows, columns));
  call.match(rows, columns);
  const int64_t diagonal = integer_of(call[1]);
  if (call.family == "tril" && diagonal <= 0) columns[0].padding = 0;
  if (call.family == "triu" && diagonal <= 1) columns[0].padding = call[0].padding_along(call[0].axes.back()[0]);
  return result;
}

}  // namespace

const Rules& elementwise_rules() {
  static const Rules rules = rules_of(
      {{add, "add"},
       {elementwise<sum>, "sub rsub"},
       {multiply, "mul"},
       {elementwise<quotient>, "div true_divide"},
       {elementwise<negative>, "neg"},
       {elementwise<logarithm>, "log"},
       {elementwise<exponential>, "exp sigmoid"},
       {compare, "eq ne lt le gt ge"},
       {logical<both>, "aten::__and__.Tensor aten::__iand__.Tensor bitwise_and logical_and"},
       {logical<either>, "aten::__or__.Tensor aten::__ior__.Tensor bitwise_or logical_or"},
       {logical<opposite>, "bitwise_not logical_not"},
       {elementwise<chosen>, "where"},
       {masked_fill, "masked_fill"},
       {elementwise<zero_at_zero>, "dropout feature_dropout"},
       {elementwise<zero_at_zero>, "abs sign sqrt square sin tanh erf log1p expm1 floor ceil round trunc"},
       {elementwise<zero_at_zero>, "relu relu6 leaky_relu elu selu celu gelu silu mish hardswish"},
       {elementwise<unknown>, "pow rsqrt reciprocal cos softplus hardsigmoid hardtanh log_sigmoid nan_to_num"},
       {elementwise<unknown>, "clamp clamp_min clamp_max clip maximum minimum aten::max.other aten::min.other"},
       {elementwise<unknown>, "remainder fmod floor_divide addcmul addcdiv lerp special_entr"},
       {unreduced_loss, "mse_loss l1_loss smooth_l1_loss huber_loss binary_cross_entropy_with_logits"},
       {broadcast_tensors, "broadcast_tensors"},
       {triangle, "tril triu"}});
  return rules;
}

}  // namespace dataflow
