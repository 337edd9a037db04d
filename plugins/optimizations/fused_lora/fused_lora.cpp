#include <map>
#include <set>
#include <sluice/functions.hpp>

#include "adapted.hpp"
#include "kernels/language/patterns.hpp"
#include "kernels/product.hpp"

namespace {

using namespace sluice;
using kernels::Patterns;

/// A frozen linear layer in a graph.
struct Match {
  std::vector<int64_t> members;
  /// Its weight, its bias, and its adapter's `down` and `up`.
  std::array<sluice_argument, 4> arguments;
  bool is_transposed = false;
  std::optional<double> scale;  ///< if it has an adapter
  bool is_projected = false;
  int64_t result;
};

bool is_frozen(const Patterns& graph, int64_t node) {
  return node >= 0 && graph.name(node) == "constant" && !graph.has(node, SLUICE_NODE_WRITTEN) &&
         !Tensor::borrow(graph[node].tensor).requires_grad();
}

/// base + linear(linear(x, down), up) * scale
void take_adapter(const Patterns& graph, int64_t base, Match& match) {
  const auto is_projection = [&](int64_t node) {
    return graph.is(node, "aten::linear") && graph.reader(node) >= 0 && graph.source(node, 2) < 0;
  };
  const int64_t sum = graph.reader(base);
  const int64_t update = graph.other_source(sum, base);
  const bool is_scaled = graph.is(update, "aten::mul.Tensor") && graph.reader(update) == sum;
  const std::optional<double> scale = is_scaled ? kernels::number_in(graph.argument(update, 1)) : 1;
  const int64_t up = is_scaled ? graph.source(update) : update;
  const int64_t down = graph.source(up);
  if (!graph.is_sum(sum) || !scale || !is_projection(up) || !is_projection(down)) return;
  match.scale = scale;
  match.is_projected = graph.source(down) != graph.source(base);
  match.arguments[2] = match.is_projected ? value_of(down) : graph.argument(down, 1);
  match.arguments[3] = graph.argument(up, 1);
  match.result = sum;
  match.members.insert(match.members.end(), {up, sum});
  if (is_scaled) match.members.push_back(update);
  if (!match.is_projected) match.members.push_back(down);
}

/// One that has an adapter, or whose weight is widened from 16 bits.
std::optional<Match> layer_at(const Patterns& graph, int64_t base) {
  if (!graph.is(base, "aten::linear")) return {};
  Match match{.members = {base}, .result = base};
  int64_t weight = graph.source(base, 1);
  bool is_widened = false;
  while (graph.reader(weight) >= 0 && (graph.converts_to_float32(weight) || graph.is(weight, "aten::t"))) {
    is_widened = is_widened || graph.converts_to_float32(weight);
    match.is_transposed = match.is_transposed != graph.is(weight, "aten::t");
    match.members.push_back(std::exchange(weight, graph.source(weight)));
  }
  const int64_t bias = graph.source(base, 2);
  if (!is_frozen(graph, weight) || (bias >= 0 && !is_frozen(graph, bias))) return {};
  match.arguments = {value_of(weight), graph.argument(base, 2), literal(none), literal(none)};
  take_adapter(graph, base, match);
  return match.scale || is_widened ? std::optional(match) : std::nullopt;
}

class FusedLora : public Optimization {
 public:
  explicit FusedLora(const Context& context)
      : threads_(context.run().compute_threads),
        has_kernels_(context.run().device == cpu),
        calls_(context),
        left_to_aten_(Counter::of_passed_on(context, "products that ATen runs, with a weight of another type")) {
    if ((has_kernels_ && kernels::needs_wide_vectors(context)) || kernels::needs_graph(context)) return;
    pass_.emplace(context, [this](const GraphView& graph, uint32_t /*flags*/) { rewrite(Patterns(graph)); }, order);
  }

 private:
  /// Before the norms' passes, which would take an adapter's sum for a residual one.
  static constexpr int32_t order = -1;

  static bool fits(const lora::Group& group, const lora::Layer& layer) {
    const Tensor& x = group.x;
    const sluice_dtype stored = layer.weight.dtype();
    if (layer.weight.rank() != 2 || !layer.weight.is_contiguous() || layer.weight.numel() == 0 ||
        layer.weight.size(layer.is_transposed ? 0 : 1) != x.size(-1) ||
        (stored != SLUICE_FLOAT32 && stored != SLUICE_BFLOAT16 && stored != SLUICE_FLOAT16) ||
        (layer.bias && layer.bias.shape() != Shape{layer.outputs()})) {
      return false;
    }
    if (!layer.up) return true;
    if (layer.up.rank() != 2 || layer.up.size(0) != layer.outputs()) return false;
    Shape down = group.is_projected ? x.shape() : Shape{layer.rank(), x.size(-1)};
    if (group.is_projected) down.back() = layer.rank();
    return layer.down.shape() == down;
  }

  kernels::Obstacle obstacle_to(const lora::Group& group, bool takes_kernels) const {
    for (const lora::Layer& layer : group.layers) {
      if (!fits(group, layer)) return &calls_.invalid;
      if (!takes_kernels) {
        if (layer.weight.dtype() != group.x.dtype()) return &left_to_aten_;
        continue;
      }
      const Tensor projected = group.is_projected ? layer.down : Tensor();
      if (const kernels::Obstacle found = calls_.obstacle_in_activations(group.x, projected)) return found;
      if (const kernels::Obstacle found = calls_.obstacle_in(layer.bias, layer.up, projected ? Tensor() : layer.down))
        return found;
    }
    return nullptr;
  }

  /// What is left to gain there is that the weight is never widened.
  static std::vector<Tensor> with_aten(const lora::Group& group) {
    const auto linear = [](const Tensor& x, const Tensor& weight, const Tensor& bias = {}) {
      return call<"aten::linear">(x, to(weight, x.dtype()), bias ? to(bias, x.dtype()) : bias);
    };
    std::vector<Tensor> outputs;
    for (const lora::Layer& layer : group.layers) {
      Tensor y = linear(group.x, layer.is_transposed ? call<"aten::t">(layer.weight) : layer.weight, layer.bias);
      if (layer.up) {
        const Tensor low = group.is_projected ? layer.down : linear(group.x, layer.down);
        y = y + linear(low * group.scale, layer.up);
      }
      outputs.push_back(y);
    }
    return outputs;
  }

  /// `group` lacks only its tensors.
  std::vector<Tensor> run(lora::Group group, const sluice_value* arguments) const {
    const auto next = [&] {
      const Tensor given = tensor_in(*arguments++);
      return given ? contiguous(given) : given;
    };
    group.x = next();
    for (lora::Layer& layer : group.layers) {
      layer.weight = tensor_in(*arguments++);
      for (Tensor* part : {&layer.bias, &layer.down, &layer.up}) *part = next();
    }
    const bool takes_kernels = has_kernels_ && (!kernels::has_matrix_unit() || group.x.dtype() != SLUICE_BFLOAT16);
    if (!kernels::counts_as_taken(calls_, obstacle_to(group, takes_kernels))) return {};
    return takes_kernels ? lora::apply(group, threads_) : with_aten(group);
  }

  bool fuse(const Patterns& graph, int64_t x, std::span<const Match> matches) const {
    Fusion fusion{.name = "fused::linear_with_adapters", .arguments = {value_of(x)}};
    lora::Group group{.scale = 1, .is_projected = false};
    std::optional<std::pair<double, bool>> adapters;
    for (const Match& match : matches) {
      if (match.scale) {
        const std::pair own(*match.scale, match.is_projected);
        if (adapters.value_or(own) != own) return false;
        std::tie(group.scale, group.is_projected) = *(adapters = own);
      }
      group.layers.push_back({.is_transposed = match.is_transposed});
      fusion.members.insert(fusion.members.end(), match.members.begin(), match.members.end());
      fusion.arguments.insert(fusion.arguments.end(), match.arguments.begin(), match.arguments.end());
      fusion.results.push_back(match.result);
    }
    // One layer's adapter may be made of what another computes.

    const auto is_member = [&](int64_t node) { return std::ranges::count(fusion.members, node) > 0; };
    const auto is_taken = [&](int64_t node) { return graph.has(node, SLUICE_NODE_FUSED); };
    const std::set<int64_t> distinct(fusion.members.begin(), fusion.members.end());
    if (std::ranges::any_of(sources_of(fusion.arguments), is_member) || std::ranges::any_of(distinct, is_taken) ||
        distinct.size() < fusion.members.size()) {
      return false;
    }
    fusion.call = [this, group](const sluice_value* arguments) { return run(group, arguments); };
    return graph.fuse(std::move(fusion));
  }

  void rewrite(const Patterns& graph) const {
    std::map<int64_t, std::vector<Match>> by_input;
    for (int64_t node = 0; node < graph.size(); ++node) {
      if (std::optional<Match> match = layer_at(graph, node)) by_input[graph.source(node)].push_back(std::move(*match));
    }
    for (const auto& [x, matches] : by_input) {
      for (std::span<const Match> left = matches; !left.empty();) {
        size_t count = std::min(left.size(), lora::Group::most_layers);
        while (!fuse(graph, x, left.first(count)) && count > 1) --count;
        left = left.subspan(count);
      }
    }
  }

  int threads_;
  bool has_kernels_;
  kernels::Calls calls_;
  Counter left_to_aten_;
  std::optional<GraphPass> pass_;
};

}  // namespace

SLUICE_PLUGIN(
    FusedLora, .name = "fused_lora",
    .help = "Frozen linear layers and their adapters as one product, with the weights read as they are stored",
    .accuracy = SLUICE_WITHIN_ROUNDING)
