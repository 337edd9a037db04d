// Rules for lookups, norms, convolutions and the like, which are safe along the axes of fixed size.
#include <cmath>

#include "call.hpp"

namespace dataflow {
namespace {

/// The last `count` of the axes, which must be fixed.
std::span<Axis> fixed_end(Axes& axes, size_t count) {
  require(count <= axes.size());
  const std::span<Axis> end = std::span(axes).last(count);
  std::ranges::for_each(end, size_of);
  return end;
}

/// The first argument's shape. All others must be the same for every batch, as weights are.
Value shaped_like_input(const Call& call) {
  for (const Value& other : std::span(call.arguments).subspan(1)) std::ranges::for_each(other.axes, size_of);
  return tensor_of(call[0].axes);
}

/// A setting for one axis of an image, which may be given once for all.
int64_t setting_at(const Value& setting, size_t axis, int64_t usual) {
  const std::vector<Value> all = list_of(setting);
  return all.empty() ? usual : integer_of(all.at(all.size() == 1 ? 0 : axis));
}

/// The 2 of "max_pool2d".
size_t image_rank(const Call& call) { return call.family[call.family.find_first_of("123")] - '0'; }

Value embedding(const Call& call) {
  require(call.named("scale_grad_by_freq").constant == 0);  // which counts a token over the whole batch
  std::ranges::for_each(call[0].axes, size_of);
  Axes axes = call[1].axes;
  axes.push_back(call[0].axes.at(1));
  return tensor_of(axes);
}

Value gather(const Call& call) {
  const Axes& source = call[0].axes;
  const Value& index = call[2];
  const size_t place = place_of(call[1], source.size());
  for (size_t i = 0; i < source.size(); ++i) {
    if (i != place && !(is_fixed(source[i]) && is_fixed(index.axes.at(i)))) call.match(source[i], index.axes.at(i));
  }
  if (!is_fixed(source[place])) {
    if (!index.position_in) stop_at(source[place]);
    call.match(source[place], {{.kind = Factor::positions, .input = *index.position_in}});
  }
  return tensor_of(index.axes);
}

Value index_select(const Call& call) {
  Axes axes = call[0].axes;
  Axis& axis = axes[place_of(call[1], axes.size())];
  size_of(axis);
  axis = call[2].axes.at(0);
  return tensor_of(axes);
}

Value concatenate(const Call& call) {
  std::vector<Value> parts = call[0].items;
  // An empty list of rank 1 joins anything, as where a decoder's cache begins.
  std::erase_if(parts, [](const Value& part) {
    return part.axes.size() == 1 && is_fixed(part.axes[0]) && size_of(part.axes[0]) == 0;
  });
  const bool stacks = call.family == "stack";
  if (parts.size() == 1 && !stacks) return parts[0];
  const int64_t place = place_of(call[1], parts.at(0).axes.size() + (stacks ? 1 : 0));
  int64_t total = 0;
  for (Value& part : parts) {
    if (stacks) part.axes.emplace(part.axes.begin() + place);
    total += size_of(std::exchange(part.axes.at(place), {}));
    for (size_t i = 0; i < part.axes.size(); ++i) call.match(part.axes[i], parts[0].axes.at(i));
  }
  parts[0].axes[place] = axis_of(total);
  return tensor_of(parts[0].axes);
}

/// flip and roll.
Value reorder(const Call& call) {
  const std::vector<Value> dimensions = list_of(call.named("dims"));
  require(!dimensions.empty());
  for (const Value& dimension : dimensions) size_of(call[0].axes[place_of(dimension, call[0].axes.size())]);
  return tensor_of(call[0].axes);
}

Value pad(const Call& call) {
  Value result = tensor_of(call[0].axes);
  const std::vector<Value>& widths = call[1].items;
  for (size_t i = 0; i < widths.size(); i += 2) {
    const int64_t before = integer_of(widths[i]);
    const int64_t after = integer_of(widths.at(i + 1));
    Axis& axis = result.axes.at(result.axes.size() - 1 - (i / 2));
    if (before != 0 || after != 0) axis = axis_of(size_of(axis) + before + after);
  }
  return result;
}

Value layer_norm(const Call& call) {
  Value result = shaped_like_input(call);
  fixed_end(result.axes, list_of(call[1]).size());
  return result;
}

/// It reads across all axes but the first.
Value group_norm(const Call& call) {
  Value result = shaped_like_input(call);
  fixed_end(result.axes, result.axes.size() - 1);
  return result;
}

/// And prelu, which also has a weight for each channel.
Value batch_norm(const Call& call) {
  if (call.named("training").constant == 1) std::ranges::for_each(call[0].axes, size_of);
  size_of(call[0].axes.at(1));
  return shaped_like_input(call);
}

/// How many places a window takes along an axis.
int64_t window_count(const Call& call, size_t axis, int64_t size, int64_t window, int64_t usual_stride) {
  const int64_t stride = setting_at(call.named("stride"), axis, usual_stride);
  const int64_t padding = setting_at(call.named("padding"), axis, 0);
  const int64_t room = size + (2 * padding) - (setting_at(call.named("dilation"), axis, 1) * (window - 1)) - 1;
  require(stride > 0 && room >= 0);
  if (call.named("ceil_mode").constant != 1) return (room / stride) + 1;
  const int64_t last = (room + stride - 1) / stride;
  return last * stride < size + padding ? last + 1 : last;
}

/// Along positions, it must keep their number, and find in the padding the zeros that it would itself pad with.
Value convolution(const Call& call) {
  Value result = shaped_like_input(call);
  const Axes& weight = call[1].axes;
  const size_t rank = image_rank(call);
  const sluice_value& padding = call.node.arguments[4].literal;
  const bool keeps_size = padding.type == SLUICE_VALUE_STRING && std::string_view(padding.as.string) == "same";
  const size_t channels = result.axes.size() - rank - 1;
  size_of(result.axes.at(channels));
  result.axes[channels] = weight.at(0);
  for (size_t i = 0; i < rank; ++i) {
    const Axis& given = call[0].axes[channels + 1 + i];
    const int64_t window = size_of(weight.at(2 + i));
    if (is_fixed(given)) {
      if (!keeps_size) result.axes[channels + 1 + i] = axis_of(window_count(call, i, size_of(given), window, 1));
      continue;
    }
    const int64_t reach = setting_at(call.named("dilation"), i, 1) * (window - 1);
    const bool is_centred = keeps_size || 2 * setting_at(call.named("padding"), i, 0) == reach;
    const bool reads_zeros = window == 1 || (rank == 1 && given[0].padding == 0);
    if (!is_only(given, Factor::positions) || !is_centred || !reads_zeros ||
        setting_at(call.named("stride"), i, 1) != 1)
      stop_at(given);
  }
  return result;
}

Value pool(const Call& call) {
  Value result = tensor_of(call[0].axes);
  const std::span image = fixed_end(result.axes, image_rank(call));
  for (size_t i = 0; i < image.size(); ++i) {
    const int64_t window = setting_at(call[1], i, 1);
    image[i] = axis_of(window_count(call, i, size_of(image[i]), window, window));
  }
  return result;
}

/// Adaptive pooling and upsampling.
Value resize(const Call& call) {
  Value result = tensor_of(call[0].axes);
  const std::span image = fixed_end(result.axes, image_rank(call));
  for (size_t i = 0; i < image.size(); ++i) {
    const auto size = static_cast<double>(size_of(image[i]));
    const double scale = call[1].is_none ? call.named("scale_factors").items.at(i).constant.value_or(1) : 1;
    image[i] = axis_of(setting_at(call[1], i, std::llround(std::floor(size * scale))));
  }
  return call.family.starts_with("adaptive_max") ? Value{.items = {result, result}} : result;
}

Value cross_entropy(const Call& call) {
  Axes axes = call[0].axes;
  size_of(axes.at(1));
  std::ranges::for_each(call.named("weight").axes, size_of);
  if (call.named("reduction").constant != 0) stop_at(axes[0]);
  if (call[1].axes.size() == axes.size()) axes = call.broadcast(axes, call[1].axes);
  axes.erase(axes.begin() + 1);
  return tensor_of(call[1].axes.size() == axes.size() ? call.broadcast(axes, call[1].axes) : axes);
}

}  // namespace

const Rules& layer_rules() {
  static const Rules rules = rules_of({{embedding, "embedding"},
                                       {gather, "gather"},
                                       {index_select, "index_select"},
                                       {concatenate, "cat concat stack"},
                                       {reorder, "flip roll"},
                                       {pad, "pad constant_pad_nd"},
                                       {layer_norm, "layer_norm rms_norm"},
                                       {group_norm, "group_norm instance_norm"},
                                       {batch_norm, "batch_norm prelu"},
                                       {convolution, "conv1d conv2d conv3d"},
                                       {pool, "max_pool1d max_pool2d max_pool3d avg_pool1d avg_pool2d avg_pool3d"},
                                       {resize, "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d"},
                                       {resize, "adaptive_max_pool1d adaptive_max_pool2d"},
                                       {resize, "upsample_nearest2d upsample_bilinear2d upsample_bicubic2d"},
                                       {resize, "_upsample_bilinear2d_aa _upsample_bicubic2d_aa"},
                                       {cross_entropy, "cross_entropy_loss nll_loss_nd"}});
  return rules;
}

}  // namespace dataflow
