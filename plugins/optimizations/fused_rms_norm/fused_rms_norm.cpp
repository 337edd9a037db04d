#include <cfloat>

#include "kernels/elementwise.hpp"
#include "kernels/language/patterns.hpp"
#include "rms_norm.hpp"

namespace {

using namespace sluice;
using kernels::number_in;
using kernels::Patterns;

struct Norm {
  std::vector<int64_t> members;
  int64_t input;
  int64_t weight;
  int64_t result;
  double eps;
};

/// weight * (x * rsqrt(mean(x^2, -1) + eps)), with the conversions that libraries put in for models of 16 bits.
std::optional<Norm> spelt_out_at(const Patterns& graph, int64_t square) {
  const int64_t x = graph.source(square);
  const int64_t mean = graph.reader(square);
  const int64_t raised = graph.reader(mean);
  const int64_t root = graph.reader(raised);
  const int64_t normal = graph.reader(root);
  const std::optional<double> eps = number_in(graph.argument(raised, 1));
  if (number_in(graph.argument(square, 1)) != 2 || !graph.is(mean, "aten::mean.dim") ||
      kernels::dimension_in(graph.argument(mean, 1)) != -1 || graph.argument(mean, 2).literal.as.integer == 0 ||
      !graph.is(raised, "aten::add.Tensor") || !eps || number_in(graph.argument(raised, 2)) != 1 ||
      !graph.is(root, "aten::rsqrt") || !graph.is(normal, "aten::mul.Tensor") ||
      graph.other_source(normal, root) != x) {
    return {};
  }
  Norm norm{.members = {square, mean, raised, root, normal}, .input = x, .eps = *eps};
  const auto take_conversion = [&] {
    const int64_t next = graph.reader(norm.members.back());
    if (graph.converts_to_float32(next) || (graph.is(next, "aten::type_as") && graph.source(next, 1) == x))
      norm.members.push_back(next);
  };
  take_conversion();
  const int64_t weighted = graph.reader(norm.members.back());
  norm.weight = graph.other_source(weighted, norm.members.back());
  if (!graph.is(weighted, "aten::mul.Tensor") || norm.weight < 0 || norm.weight == x) return {};
  norm.members.push_back(weighted);
  take_conversion();
  norm.result = norm.members.back();
  return norm;
}

std::optional<Norm> norm_at(const Patterns& graph, int64_t node) {
  if (graph.is(node, "aten::pow.Tensor_Scalar")) return spelt_out_at(graph, node);
  if (!graph.is(node, "aten::rms_norm") || !kernels::dimension_in(graph.argument(node, 1)) || graph.source(node, 2) < 0)
    return {};
  const double eps = number_in(graph.argument(node, 3)).value_or(FLT_EPSILON);
  return Norm{{node}, graph.source(node), graph.source(node, 2), node, eps};
}

class FusedRmsNorm : public Optimization {
 public:
  explicit FusedRmsNorm(const Context& context)
      : threads_(context.run().compute_threads),
        calls_(context),
        other_layout_(Counter::of_passed_on(context, "input with gaps, or terms that differ in shape or layout")) {
    if (!kernels::needs_wide_vectors(context) && !kernels::needs_graph(context))
      pass_.emplace(context, [this](const GraphView& graph, uint32_t /*flags*/) { rewrite(Patterns(graph)); });
  }

 private:
  kernels::Obstacle obstacle_to(const Tensor& x, const Tensor& residual, const Tensor& weight) const {
    if (!x || !weight || x.rank() == 0 || weight.shape() != Shape{x.size(-1)}) return &calls_.invalid;
    if (const kernels::Obstacle found = calls_.obstacle_in_activations(x, residual)) return found;
    if (const kernels::Obstacle found = calls_.obstacle_in(weight)) return found;
    const bool terms_fit =
        !residual || (residual.shape() == x.shape() && x.is_contiguous() && residual.is_contiguous());
    return terms_fit && kernels::is_dense(x) && x.strides().back() == 1 ? nullptr : &other_layout_;
  }

  /// The arguments are the weight and `terms` terms.
  std::vector<Tensor> normalize(const sluice_value* arguments, size_t terms, double eps, bool feeds_products) const {
    const Tensor weight = tensor_in(arguments[0]);
    const Tensor x = tensor_in(arguments[1]);
    const Tensor residual = terms == 2 ? tensor_in(arguments[2]) : Tensor();
    if (!kernels::counts_as_taken(calls_, terms == 2 && !residual ? &calls_.invalid : obstacle_to(x, residual, weight)))
      return {};
    // A term in bfloat16 shows that products run in it, and they would round the result at once.
    const bool is_narrow = x.dtype() == SLUICE_BFLOAT16 || (residual && residual.dtype() == SLUICE_BFLOAT16);
    const sluice_dtype dtype = is_narrow && feeds_products ? SLUICE_BFLOAT16 : SLUICE_FLOAT32;
    return layers::rms_norm({x, residual, contiguous(weight), eps, dtype}, threads_);
  }

  void fuse(const Patterns& graph, const Norm& norm) const {
    Fusion fusion{.name = "fused::rms_norm",
                  .members = norm.members,
                  .arguments = {value_of(norm.weight)},
                  .results = {norm.result}};
    const auto is_read_elsewhere = [&](int64_t node) {
      return std::ranges::any_of(readers_of(graph[node]),
                                 [&](int64_t reader) { return std::ranges::count(fusion.members, reader) == 0; });
    };
    const bool is_converted = graph.converts_to_float32(norm.input);
    const int64_t sum = is_converted ? graph.source(norm.input) : norm.input;
    if (is_converted && graph.is_sum(sum) && graph.reader(sum) == norm.input) {
      fusion.members.insert(fusion.members.end(), {norm.input, sum});
      fusion.results.push_back(norm.input);
      fusion.arguments.insert(fusion.arguments.end(), {graph.argument(sum, 0), graph.argument(sum, 1)});
    } else if (is_converted && !is_read_elsewhere(norm.input)) {
      fusion.members.push_back(norm.input);
      fusion.arguments.push_back(value_of(sum));
    } else if (graph.is_sum(norm.input)) {
      fusion.members.push_back(sum);
      fusion.results.push_back(sum);
      fusion.arguments.insert(fusion.arguments.end(), {graph.argument(sum, 0), graph.argument(sum, 1)});
    } else {
      fusion.arguments.push_back(value_of(norm.input));
    }
    const bool feeds_products = std::ranges::all_of(readers_of(graph[norm.result]), [&](int64_t reader) {
      return graph.name(graph.name(reader) == "aten::dropout" && graph.reader(reader) >= 0 ? graph.reader(reader)
                                                                                           : reader) == "aten::linear";
    });
    fusion.call = [this, terms = fusion.arguments.size() - 1, eps = norm.eps, feeds_products](
                      const sluice_value* arguments) { return normalize(arguments, terms, eps, feeds_products); };
    graph.fuse(std::move(fusion));
  }

  void rewrite(const Patterns& graph) const {
    for (int64_t node = 0; node < graph.size(); ++node) {
      if (const std::optional<Norm> norm = norm_at(graph, node)) fuse(graph, *norm);
    }
  }

  int threads_;
  kernels::Calls calls_;
  Counter other_layout_;
  std::optional<GraphPass> pass_;
};

}  // namespace

SLUICE_PLUGIN(FusedRmsNorm, .name = "fused_rms_norm", .help = "RMS norm with the residual sum before it in one kernel",
              .accuracy = SLUICE_WITHIN_ROUNDING)
