#include "kernels/activations.hpp"
#include "kernels/calls.hpp"
#include "kernels/elementwise.hpp"
#include "kernels/language/patterns.hpp"
#include "kernels/language/routines.hpp"
#include "kernels/saved.hpp"

namespace {

using namespace sluice;
using kernels::values_of;

void run(const kernels::Gating& gating, int64_t count, int threads) {
  kernels::share(count, kernels::parts_for(count, threads), [&](int64_t first, int64_t end, int64_t /*part*/) {
    kernels::language_routines().gate(gating, first, end);
  });
}

/// Both are contiguous, and alike in shape and type.
Tensor gated(const kernels::Activation& activation, const Tensor& gate, const Tensor& x, int threads) {
  const kernels::Gating given{activation, values_of(gate), values_of(x)};
  Tensor y = Tensor::empty(x.shape(), x.dtype());
  run({activation, given.gate, given.x, values_of(y)}, y.numel(), threads);
  attach_backward(std::array{gate, x}, y,
                  [given, threads, saved = std::array{kernels::Saved(gate), kernels::Saved(x)}](
                      const Tensor& incoming, const uint8_t* /*wanted*/) {
                    for (const kernels::Saved& input : saved) input.check("an input of a gated activation");
                    const Tensor dy = contiguous(incoming);
                    std::array gradients{Tensor::empty(dy.shape(), dy.dtype()), Tensor::empty(dy.shape(), dy.dtype())};
                    kernels::Gating work = given;
                    work.dy = values_of(dy);
                    work.dgate = values_of(gradients[0]);
                    work.dx = values_of(gradients[1]);
                    run(work, dy.numel(), threads);
                    return gradients;
                  });
  return y;
}

class FusedGate : public Optimization {
 public:
  explicit FusedGate(const Context& context)
      : threads_(context.run().compute_threads),
        calls_(context),
        unlike_(Counter::of_passed_on(context, "factors that differ in shape, type or layout")) {
    if (!kernels::needs_wide_vectors(context) && !kernels::needs_graph(context))
      pass_.emplace(context, [this](const GraphView& graph, uint32_t /*flags*/) { rewrite(kernels::Patterns(graph)); });
  }

 private:
  kernels::Obstacle obstacle_to(const Tensor& gate, const Tensor& x) const {
    if (!gate || !x) return &calls_.invalid;
    if (const kernels::Obstacle found = calls_.obstacle_in_activations(gate, x)) return found;
    // The halves of one layer's output have gaps, but their product is contiguous too.
    const bool lie_in_rows = gate.strides() == x.strides() && std::ranges::is_sorted(x.strides(), std::greater());
    return gate.shape() == x.shape() && gate.dtype() == x.dtype() && lie_in_rows ? nullptr : &unlike_;
  }

  void rewrite(const kernels::Patterns& graph) const {
    for (int64_t node = 0; node < graph.size(); ++node) {
      const int64_t product = graph.reader(node);
      if (!graph.is(node, "aten::silu") && !graph.is(node, "aten::gelu")) continue;
      const auto activation = kernels::activation_of(graph.name(node), {&graph.argument(node, 1).literal, 1});
      if (!activation || !graph.is(product, "aten::mul.Tensor") || graph.other_source(product, node) < 0) continue;
      graph.fuse({.name = "fused::gate",
                  .members = {node, product},
                  .arguments = {graph.argument(node, 0), value_of(graph.other_source(product, node))},
                  .results = {product},
                  .call = [this, kind = *activation](const sluice_value* arguments) -> std::vector<Tensor> {
                    const Tensor gate = tensor_in(arguments[0]);
                    const Tensor x = tensor_in(arguments[1]);
                    if (!kernels::counts_as_taken(calls_, obstacle_to(gate, x))) return {};
                    return {gated(kind, contiguous(gate), contiguous(x), threads_)};
                  }});
    }
  }

  int threads_;
  kernels::Calls calls_;
  Counter unlike_;
  std::optional<GraphPass> pass_;
};

}  // namespace

SLUICE_PLUGIN(FusedGate, .name = "fused_gate", .help = "A gated activation, such as SwiGLU or GeGLU, in one kernel",
              .accuracy = SLUICE_WITHIN_ROUNDING)
