#include <sluice/losses.hpp>

#include "head.hpp"
#include "kernels/language/patterns.hpp"
#include "kernels/product.hpp"

namespace {

using namespace sluice;
using kernels::dimension_in;
using kernels::number_in;
using kernels::Patterns;

struct Match {
  Fusion fusion{.name = "fused::linear_cross_entropy"};
  kernels::LogitScale scale;
  std::vector<head::Result> kinds;  ///< of the fusion's results
  int64_t labels = 0;
  int64_t ignored = 0;
};

/// Follows the logits back to their linear layer, through changes of shape that leave a row for each position, and
/// through scaling and capping. Returns where it stops.
int64_t take_logits(const Patterns& graph, int64_t node, Match& match) {
  for (;; node = graph.source(node)) {
    const std::optional<double> number = number_in(graph.argument(node, 1));
    float& factor = match.scale.is_capped ? match.scale.inner : match.scale.outer;
    if (graph.is(node, "aten::mul.Tensor") && number && *number != 0) {
      factor *= static_cast<float>(*number);
    } else if (graph.is(node, "aten::div.Tensor") && number && *number != 0) {
      factor /= static_cast<float>(*number);
    } else if (graph.is(node, "aten::tanh") && !match.scale.is_capped) {
      match.scale.is_capped = true;
    } else if (!graph.converts_to_float32(node) && !(graph.is(node, "aten::flatten.using_ints") && number == 0 &&
                                                     number_in(graph.argument(node, 2)) == 1)) {
      return node;
    }
    match.fusion.members.push_back(node);
  }
}

/// What else is read from the softmax. Each must be masked to 0 where there is no label, since no such row is computed.
void take_statistics(const Patterns& graph, int64_t logits, Match& match) {
  const auto is_along_classes = [&](int64_t node, std::string_view name) {
    const std::optional<double> dimension = dimension_in(graph.argument(node, 1));
    return node >= 0 && graph.name(node) == name && graph.has(node, SLUICE_NODE_NO_GRADIENTS) &&
           (dimension == 1 || dimension == -1) && graph.argument(node, 2).literal.as.integer == 0;
  };
  const auto take = [&](std::initializer_list<int64_t> nodes, head::Result kind) {
    const int64_t masked = graph.reader(*std::rbegin(nodes));
    const int64_t mask = graph.source(masked, 1);
    if (mask < 0 || graph.name(masked) != "aten::masked_fill.Scalar" || number_in(graph.argument(masked, 2)) != 0 ||
        graph.name(mask) != "aten::eq.Scalar" || graph.source(mask) != match.labels ||
        number_in(graph.argument(mask, 1)) != static_cast<double>(match.ignored)) {
      return;
    }
    match.fusion.members.insert(match.fusion.members.end(), nodes);
    match.fusion.members.push_back(masked);
    match.fusion.results.push_back(masked);
    match.kinds.push_back(kind);
  };
  for (const int64_t chances : readers_of(graph[logits])) {
    if (!is_along_classes(chances, "aten::softmax.int")) continue;
    match.fusion.members.push_back(chances);
    for (const int64_t node : readers_of(graph[chances])) {
      if (is_along_classes(node, "aten::argmax")) take({node}, head::likeliest);
      if (is_along_classes(node, "aten::amax")) take({node}, head::probability);
      if (graph.name(node) == "aten::special_entr" && is_along_classes(graph.reader(node), "aten::sum.dim_IntList"))
        take({node, graph.reader(node)}, head::entropy);
    }
  }
}

std::optional<Match> loss_at(const Patterns& graph, int64_t node) {
  const std::optional<double> ignored = number_in(graph.argument(node, 4));
  if (!graph.is(node, "aten::cross_entropy_loss") || graph.source(node, 2) >= 0 || !ignored ||
      number_in(graph.argument(node, 3)) != unreduced || number_in(graph.argument(node, 5)) != 0) {
    return {};
  }
  Match match{.kinds = {head::loss}, .labels = graph.source(node, 1), .ignored = static_cast<int64_t>(*ignored)};
  match.fusion.members = match.fusion.results = {node};
  const int64_t linear = take_logits(graph, graph.source(node), match);
  const auto flattens = [&](int64_t member) { return graph.name(member) == "aten::flatten.using_ints"; };
  if (!graph.is(linear, "aten::linear") || std::ranges::count_if(match.fusion.members, flattens) != 1) return {};
  match.fusion.members.push_back(linear);
  int64_t weight = graph.source(linear, 1);
  if (graph.converts_to_float32(weight) && graph.reader(weight) == linear)
    match.fusion.members.push_back(std::exchange(weight, graph.source(weight)));
  take_statistics(graph, graph.source(node), match);
  match.fusion.arguments = {graph.argument(linear, 0), value_of(weight), graph.argument(linear, 2),
                            value_of(match.labels)};
  return match;
}

class ChunkedLoss : public Optimization {
 public:
  explicit ChunkedLoss(const Context& context)
      : run_(context.run()),
        most_logits_(static_cast<int64_t>((context.has("max_mb") ? context.real("max_mb")
                                           : run_.device == cpu  ? 64
                                                                 : 512) *
                                          (1 << 18))),
        calls_(context) {
    if (!kernels::needs_graph(context))
      pass_.emplace(context, [this](const GraphView& graph, uint32_t /*flags*/) { rewrite(Patterns(graph)); }, order);
  }

 private:
  /// Before any pass that would take the linear layer by itself.
  static constexpr int32_t order = -2;

  static bool fits(const Tensor& x, const head::Head& head, const Tensor& labels) {
    const auto is_known = [](sluice_dtype dtype) { return dtype == SLUICE_FLOAT32 || dtype == SLUICE_BFLOAT16; };
    const Tensor& weight = head.weight;
    return x.rank() == 3 && x.numel() > 0 && is_known(x.dtype()) && weight.rank() == 2 && weight.is_contiguous() &&
           weight.size(1) == x.size(2) && (is_known(weight.dtype()) || weight.dtype() == SLUICE_FLOAT16) &&
           (!head.bias || (head.bias.dtype() == SLUICE_FLOAT32 && head.bias.shape() == Shape{weight.size(0)})) &&
           labels.dtype() == SLUICE_INT64 && labels.shape() == Shape{x.size(0) * x.size(1)};
  }

  int threads_for(const Tensor& x) const {
    const bool is_aten_faster = &kernels::routines() == &kernels::baseline_routines ||
                                (kernels::has_matrix_unit() && x.dtype() == SLUICE_BFLOAT16);
    return x.on_cpu() && !is_aten_faster ? run_.compute_threads : 0;
  }

  std::vector<Tensor> compute(const Match& match, const sluice_value* arguments) const {
    const Tensor x = tensor_in(arguments[0]);
    const Tensor bias = tensor_in(arguments[2]);
    const Tensor targets = tensor_in(arguments[3]);
    const head::Head head{tensor_in(arguments[1]), bias ? contiguous(bias) : bias, match.scale, most_logits_,
                          threads_for(x)};
    bool is_valid = fits(x, head, targets);
    std::vector<int64_t> rows;
    std::vector<int64_t> labels;
    const std::vector<int64_t> all = is_valid ? to_vector<int64_t>(targets) : std::vector<int64_t>();
    for (int64_t row = 0, classes = head.weight.size(0); row < std::ssize(all); ++row) {
      if (all[row] == match.ignored) continue;
      is_valid = is_valid && all[row] >= 0 && all[row] < classes;
      rows.push_back(row);
      labels.push_back(all[row]);
    }
    if (!kernels::counts_as_taken(calls_, is_valid ? nullptr : &calls_.invalid)) return {};
    const auto found = head::predict(head, reshape(x, {-1, x.size(2)}), rows, labels);
    std::vector<Tensor> results(match.kinds.size());
    std::ranges::transform(match.kinds, results.begin(), [&](head::Result which) { return found.at(which); });
    return results;
  }

  void rewrite(const Patterns& graph) const {
    for (int64_t node = 0; node < graph.size(); ++node) {
      const std::optional<Match> match = loss_at(graph, node);
      if (!match) continue;
      Fusion fusion = match->fusion;
      fusion.call = [this, own = *match](const sluice_value* arguments) { return compute(own, arguments); };
      graph.fuse(std::move(fusion));
    }
  }

  const sluice_run& run_;
  int64_t most_logits_;
  kernels::Calls calls_;
  std::optional<GraphPass> pass_;
};

}  // namespace

SLUICE_PLUGIN(ChunkedLoss, .name = "chunked_loss",
              .help = "A language model's head and loss for a few tokens at a time, and only where there is a label",
              .accuracy = SLUICE_WITHIN_ROUNDING,
              .options = {{"max_mb", SLUICE_VALUE_FLOAT, "null",
                           "The logits that are held at a time; 64 on a CPU, else 512", 0, 1e6}})
