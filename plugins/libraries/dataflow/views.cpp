// Rules for what makes, moves or picks elements, and for arithmetic on sizes.
#include <cmath>
#include <numeric>

#include "call.hpp"

namespace dataflow {
namespace {

/// A size as a product, in no order.
struct Product {
  int64_t fixed = 1;
  int64_t samples = 0;
  Axis positions;

  explicit Product(const Axis& axis) {
    for (const Factor& factor : axis) {
      fixed *= factor.size;
      if (factor.kind == Factor::samples) ++samples;
      if (factor.kind == Factor::positions) positions.push_back({.kind = Factor::positions, .input = factor.input});
    }
  }
  bool is_one() const { return fixed == 1 && samples == 0 && positions.empty(); }

  /// In the order that is usual for merged axes. Any order is right for a tensor that is the same all along the axis.
  Axis axis() const { return merged(merged(Axis(samples, {Factor::samples}), positions), axis_of(fixed)); }

  void divide(const Product& by) {
    require(by.fixed > 0 && fixed % by.fixed == 0 && by.samples <= samples && by.positions.size() <= positions.size());
    fixed /= by.fixed;
    samples -= by.samples;
    for (const Factor& factor : by.positions) {
      const auto same = std::ranges::find(positions, factor.input, &Factor::input);
      positions.erase(same != positions.end() ? same : positions.begin());
    }
  }
};

Axis new_axis(const Value& size) {
  require(size.size.has_value());
  return Product(*size.size).axis();
}

Axis flattened(std::span<const Axis> axes) { return std::accumulate(axes.begin(), axes.end(), Axis(), merged); }

Value with_axes(Value value, Axes axes) {
  value.axes = std::move(axes);
  return value;
}

/// Takes an axis of that size from the front of `rest`.
Axis split_off(const Call& call, Axis& rest, Product wanted) {
  Axis taken;
  while (!wanted.is_one()) {
    Factor next = rest.at(0);
    if (next.kind == Factor::positions) {
      call.match({next}, {wanted.positions.at(0)});
      wanted.positions.erase(wanted.positions.begin());
    } else if (next.kind == Factor::samples) {
      require(wanted.samples-- > 0);
    } else {
      next.size = std::gcd(next.size, wanted.fixed);
      require(next.size > 1 && wanted.fixed > 0);
      wanted.fixed /= next.size;
    }
    taken.push_back(next);
    rest[0].size /= next.size;
    if (rest[0].size == 1) rest.erase(rest.begin());
  }
  return taken;
}

/// Divides `whole` into axes of these sizes, of which one may be -1.
Axes divided(const Call& call, Axis whole, const std::vector<Value>& sizes) {
  Product left(whole);
  for (const Value& size : sizes) {
    if (size.constant != -1) left.divide(Product(new_axis(size)));
  }
  Axes axes;
  for (const Value& size : sizes)
    axes.push_back(split_off(call, whole, size.constant == -1 ? left : Product(*size.size)));
  require(whole.empty());
  return axes;
}

std::vector<Value> sizes_in(const Call& call) {
  if (!call.family.ends_with("_as")) return call[1].items;
  std::vector<Value> sizes;
  for (const Axis& axis : call[1].axes) sizes.push_back({.size = axis});
  return sizes;
}

Value reshape(const Call& call) {
  require(!call.dtype());
  return with_axes(call[0], divided(call, flattened(call[0].axes), sizes_in(call)));
}

Value flatten(const Call& call) {
  Axes axes = call[0].axes;
  const int64_t first = place_of(call[1], axes.size());
  const int64_t last = place_of(call[2], axes.size());
  require(first <= last);
  axes[first] = flattened(std::span(axes).subspan(first, last - first + 1));
  axes.erase(axes.begin() + first + 1, axes.begin() + last + 1);
  return with_axes(call[0], axes);
}

Value unflatten(const Call& call) {
  Axes axes = call[0].axes;
  const int64_t place = place_of(call[1], axes.size());
  const Axes parts = divided(call, axes[place], call[2].items);
  axes.insert(axes.erase(axes.begin() + place), parts.begin(), parts.end());
  return with_axes(call[0], axes);
}

Value unsqueeze(const Call& call) {
  Axes axes = call[0].axes;
  axes.emplace(axes.begin() + place_of(call[1], axes.size() + 1));
  return with_axes(call[0], axes);
}

/// An axis of positions is not safe from it, since a short batch has only one.
Value squeeze(const Call& call) {
  const Axes& given = call[0].axes;
  std::vector<bool> is_chosen(given.size(), call.arguments.size() == 1);
  for (const Value& dimension : list_of(call.named("dim"))) is_chosen[place_of(dimension, given.size())] = true;
  Axes axes;
  for (size_t i = 0; i < given.size(); ++i) {
    require(!is_chosen[i] || Product(given[i]).positions.empty());
    if (!is_chosen[i] || !given[i].empty()) axes.push_back(given[i]);
  }
  return with_axes(call[0], axes);
}

Value transpose(const Call& call) {
  Axes axes = call[0].axes;
  if (call.arguments.size() == 3) {
    std::swap(axes[place_of(call[1], axes.size())], axes[place_of(call[2], axes.size())]);
  } else if (call.family == "mT") {
    std::swap(axes.at(axes.size() - 2), axes.back());
  } else {
    std::ranges::reverse(axes);
  }
  return with_axes(call[0], axes);
}

Value permute(const Call& call) {
  Axes axes;
  for (const Value& from : call[1].items) axes.push_back(call[0].axes[place_of(from, call[0].axes.size())]);
  return with_axes(call[0], axes);
}

Value move_axis(const Call& call) {
  Axes axes = call[0].axes;
  const int64_t from = place_of(call[1], axes.size());
  const int64_t to = place_of(call[2], axes.size());
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + to, call[0].axes[from]);
  return with_axes(call[0], axes);
}

Value narrow(const Call& call) {
  Axes axes = call[0].axes;
  Axis& axis = axes[place_of(call[1], axes.size())];
  place_of(call[2], size_of(axis));
  axis = axis_of(integer_of(call[3]));
  return with_axes(call[0], axes);
}

Value expand(const Call& call) {
  const std::vector<Value> sizes = sizes_in(call);
  Axes axes = call[0].axes;
  require(sizes.size() >= axes.size());
  axes.insert(axes.begin(), sizes.size() - axes.size(), Axis());
  for (size_t i = 0; i < axes.size(); ++i) {
    if (sizes[i].constant == -1) continue;
    if (call.family == "repeat" || axes[i].empty()) {
      axes[i] = merged(new_axis(sizes[i]), axes[i]);
    } else {
      call.match(Product(axes[i]).axis(), new_axis(sizes[i]));
    }
  }
  return with_axes(call[0], axes);
}

Value repeat_interleave(const Call& call) {
  Axes axes = call[0].axes;
  Axis& axis = axes[place_of(call[2], axes.size())];
  axis = merged(axis, axis_of(integer_of(call[1])));
  return with_axes(call[0], axes);
}

Value slice(const Call& call) {
  Axes axes = call[0].axes;
  Axis& axis = axes[place_of(call[1], axes.size())];
  const int64_t start = call[2].is_none ? 0 : integer_of(call[2]);
  const Axis end = call[3].is_none ? axis_of(INT64_MAX) : new_axis(call[3]);
  const int64_t step = integer_of(call[4]);
  const bool is_prefix = start == 0 && step == 1;
  if (is_fixed(axis) && is_fixed(end)) {
    const int64_t size = size_of(axis);
    const auto within = [&](int64_t place) { return std::clamp<int64_t>(place < 0 ? place + size : place, 0, size); };
    require(step > 0);
    axis = axis_of((std::max<int64_t>(within(size_of(end)) - within(start), 0) + step - 1) / step);
  } else if (is_prefix && is_fixed(axis) && is_only(end, Factor::positions)) {  // as from a table of positions
    require(!axis.empty());
    axis = end;
  } else if (is_prefix && !is_fixed(end)) {
    call.match(Product(axis).axis(), end);
  } else if (is_prefix && end.empty() && is_only(axis, Factor::positions)) {
    axis.clear();
  } else if (!is_prefix || size_of(end) != INT64_MAX) {
    stop_at(is_fixed(axis) ? end : axis);
  }
  return with_axes(call[0], axes);
}

/// Of the positions, only the first is sure to be no padding.
Value select_one(const Call& call) {
  Axes axes = call[0].axes;
  const auto axis = axes.begin() + place_of(call[1], axes.size());
  const bool is_first = integer_of(call[2]) == 0;
  if (!is_fixed(*axis) && !(is_first && is_only(*axis, Factor::positions))) stop_at(*axis);
  axes.erase(axis);
  return with_axes(call[0], axes);
}

Value split(const Call& call) {
  const int64_t place = place_of(call.named("dim"), call[0].axes.size());
  const int64_t size = size_of(call[0].axes[place]);
  Value pieces;
  const auto add = [&](int64_t length) { pieces.items.emplace_back(call[0]).axes[place] = axis_of(length); };
  for (const Value& length : call[1].items) add(integer_of(length));
  if (!pieces.items.empty()) return pieces;
  int64_t each = call.family == "unbind" ? 1 : integer_of(call[1]);
  require(each > 0);
  if (call.family == "chunk") each = (size + each - 1) / each;
  for (int64_t start = 0; start < size; start += each) add(std::min(each, size - start));
  if (call.family == "unbind") {
    for (Value& piece : pieces.items) piece.axes.erase(piece.axes.begin() + place);
  }
  return pieces;
}

/// The indices must follow one another. One for the samples must be their own numbers, and one for positions must stay
/// out of the padding where the result does.
Value pick(const Call& call) {
  const Value& source = call[0];
  const std::vector<Value>& indices = call[1].items;
  require(source.counted() == nullptr);
  const auto first = std::ranges::find(indices, false, &Value::is_none) - indices.begin();
  Axes picked;
  for (const Value& each : indices) picked = call.broadcast(picked, tensor_of(each.axes).axes);
  for (int64_t i = first; i < std::ssize(indices); ++i) {
    const Value& each = indices[i];
    const Axis& axis = source.axes.at(i);
    require(!each.is_none && !each.is_bool && !each.size);
    if (is_fixed(axis) && !each.numbers_samples()) continue;
    if (each.position_in) {
      call.match(axis, {{.kind = Factor::positions, .input = *each.position_in}});
      continue;
    }
    if (each.counted() == nullptr) stop_at(axis);
    call.match(axis, {*each.counted()});
    for (size_t from_end = 1; from_end <= each.axes.size(); ++from_end) {
      const Axis& own = each.axes[each.axes.size() - from_end];
      if (own.size() == 1 && own[0].is_index) picked[picked.size() - from_end][0].padding = axis[0].padding;
    }
  }
  Axes axes = source.axes;
  axes.insert(axes.erase(axes.begin() + first, axes.begin() + std::ssize(indices)), picked.begin(), picked.end());
  return with_axes(source, axes);
}

Value arange(const Call& call) {
  const Value& start = call.named("start");
  const Value& end = call.named("end");
  const Value& step = call.named("step");
  require((start.is_none || start.constant) && (step.is_none || step.constant));
  if (end.constant) {
    const double count = (*end.constant - start.constant.value_or(0)) / step.constant.value_or(1);
    return tensor_of({axis_of(std::llround(std::ceil(count)))});
  }
  Axis axis = new_axis(end);
  require(axis.size() == 1 && start.constant.value_or(0) == 0 && step.constant.value_or(1) == 1);
  axis[0].is_index = true;
  return {.axes = {axis}, .is_nonnegative = true};
}

/// zeros, ones and full, also as new_zeros and zeros_like.
Value filled(const Call& call) {
  const bool has_model = call.family.starts_with("new_") || call.family.ends_with("_like");
  Value result = tensor_of(call.family.ends_with("_like") ? call[0].axes : Axes());
  for (const Value& size : call.named("size").items) result.axes.push_back(new_axis(size));
  const Value& given = call.named("fill_value");
  require(given.is_none || given.constant);
  result.constant = given.constant.value_or(call.family.find("ones") != std::string_view::npos ? 1 : 0);
  result.is_bool = call.dtype() ? call.dtype() == SLUICE_BOOL : has_model && call[0].is_bool;
  if (result.is_bool) result.constant = result.constant != 0 ? 1 : 0;
  return result;
}

/// A conversion keeps 0 and 1, and other numbers only if its type is known to hold them.
Value convert(const Call& call) {
  const bool takes_others = call.family == "type_as" || std::string_view(call.node.name) == "aten::to.other";
  if (!takes_others && !call.dtype()) return call[0];
  const sluice_dtype dtype = call.dtype().value_or(0);
  const bool is_whole = dtype == SLUICE_INT32 || dtype == SLUICE_INT64;
  const bool is_wide = is_whole || dtype == SLUICE_FLOAT32 || dtype == SLUICE_FLOAT64;
  const auto converted = [&](std::optional<double> number) -> std::optional<double> {
    if (!number || *number == 0 || *number == 1) return number;
    if (dtype == SLUICE_BOOL) return 1;
    const bool fits = !is_whole || (*number == std::trunc(*number) && std::abs(*number) <= INT32_MAX);
    return is_wide && fits ? number : std::nullopt;
  };
  Value result = call[0];
  require(is_wide || !result.numbers_samples());
  result.constant = converted(result.constant);
  result.is_bool = takes_others ? call[1].is_bool : dtype == SLUICE_BOOL;
  result.is_nonnegative = call[0].is_bool || (is_wide && result.is_nonnegative);
  if (!is_wide) result.position_in.reset();
  for (Axis& axis : result.axes) {
    for (Factor& factor : axis) {
      factor.padding = converted(factor.padding);
      factor.is_index = factor.is_index && is_wide;
    }
  }
  return result;
}

Value same(const Call& call) { return call[0]; }
Value item(const Call& call) { return call[0].items.at(integer_of(call[1])); }
Value sym_size(const Call& call) { return {.size = call[0].axes[place_of(call[1], call[0].axes.size())]}; }

Value multiply_sizes(const Call& call) { return {.size = merged(new_axis(call[0]), new_axis(call[1]))}; }

Value divide_sizes(const Call& call) {
  Product quotient(new_axis(call[0]));
  quotient.divide(Product(axis_of(integer_of(call[1]))));
  return {.size = quotient.axis()};
}

}  // namespace

const Rules& view_rules() {
  static const Rules rules = rules_of({{same, "alias clone contiguous detach lift_fresh_copy"},
                                       {convert, "to type_as _to_copy"},
                                       {reshape, "view view_as reshape reshape_as _unsafe_view"},
                                       {flatten, "flatten"},
                                       {unflatten, "unflatten"},
                                       {unsqueeze, "unsqueeze"},
                                       {squeeze, "squeeze"},
                                       {transpose, "transpose swapaxes swapdims t mT numpy_T"},
                                       {move_axis, "aten::movedim.int"},
                                       {narrow, "aten::narrow"},
                                       {permute, "permute"},
                                       {expand, "expand expand_as repeat"},
                                       {repeat_interleave, "aten::repeat_interleave.self_int"},
                                       {slice, "slice"},
                                       {select_one, "select"},
                                       {split, "split split_with_sizes chunk unbind"},
                                       {pick, "index"},
                                       {arange, "arange"},
                                       {filled, "zeros ones full new_zeros new_ones new_full"},
                                       {filled, "zeros_like ones_like full_like"},
                                       {sym_size, "sym_size"}});
  return rules;
}

const Rules& host_rules() {
  static const Rules rules{{"output", same}, {"getitem", item}, {"mul", multiply_sizes}, {"floordiv", divide_sizes}};
  return rules;
}

}  // namespace dataflow
