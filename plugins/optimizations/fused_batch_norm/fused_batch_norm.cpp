#include <sluice/listener.hpp>

#include "chain.hpp"
#include "folding.hpp"
#include "kernels/calls.hpp"
#include "kernels/layout.hpp"

namespace {

using namespace sluice;
using namespace fusion;

class FusedBatchNorm : public Kernels {
 public:
  explicit FusedBatchNorm(const Context& context)
      : threads_(context.run().compute_threads),
        calls_(context),
        not_images_(Counter::of_passed_on(context, "input that is not a batch of images")),
        other_layout_(Counter::of_passed_on(context, "sliced or transposed input")),
        one_value_(Counter::of_passed_on(context, "one value for each channel")),
        incomplete_(Counter::of_passed_on(context, "batch norm without weights or running statistics")),
        pass_(context, [this](const GraphView& graph, uint32_t flags) { rewrite(graph, flags); }) {
    bool has_batch_norm = false;
    bool has_filters = false;
    for (const sluice_parameter* parameter : parameters(context.run())) {
      has_batch_norm |= std::string_view(parameter->name).ends_with("running_var");
      has_filters |= Tensor::borrow(parameter->tensor).rank() == 4;
    }
    if (needs_cpu(context) || inactive_if(context, !has_batch_norm, "no batch norm") ||
        inactive_if(context, !has_filters, "no convolutions")) {
      return;
    }
    substitute(context, "aten::batch_norm", [this](const KernelCall& call) {
      if (calls_.takes(call, obstacle_to(call.arguments)))
        call.results[0] = result_of(batch_norm(call.arguments, {}, threads_));
    });
    folding_.install(context, calls_);
  }

 private:
  kernels::Obstacle obstacle_to(const sluice_value* arguments) const {
    const Tensor x = tensor_in(arguments[input]);
    if (!x || x.rank() != 4) return &not_images_;
    if (const kernels::Obstacle found = calls_.obstacle_in_activations(x)) return found;
    if (!x.is_contiguous() && !kernels::is_channels_last(x)) return &other_layout_;
    if (x.numel() == x.size(1)) return &one_value_;
    for (const Argument which : {weight, bias, running_mean, running_var}) {
      const Tensor values = tensor_in(arguments[which]);
      if (!values) return &incomplete_;
      if (const kernels::Obstacle found = calls_.obstacle_in(values)) return found;
      if (values.shape() != Shape{x.size(1)}) return &calls_.invalid;
      if (!values.is_contiguous()) return &other_layout_;
    }
    const bool has_reals = arguments[momentum].type == SLUICE_VALUE_FLOAT && arguments[eps].type == SLUICE_VALUE_FLOAT;
    return has_reals ? nullptr : &calls_.invalid;
  }

  /// The fused result is laid out like the batch norm's input, so the unfused one would have to be too.
  bool suits(const Tensor& x, const Chain& chain, const Tensor& residual) const {
    const Tail& tail = chain.tail;
    if (tail.window > 0) {
      const bool is_clearly_laid_out = x.is_contiguous() != kernels::asks_for_channels_last(x) || x.size(1) == 1;
      return is_clearly_laid_out && std::min(x.size(2), x.size(3)) + (2 * tail.padding) >= tail.window;
    }
    return !chain.residual ||
           (residual && residual.on_cpu() && residual.dtype() == x.dtype() && residual.shape() == x.shape() &&
            (x.is_contiguous() ? residual.is_contiguous() : kernels::is_channels_last(residual)));
  }

  /// The arguments are the batch norm's up to `eps`, and then any residual.
  std::vector<Tensor> run_chain(const Chain& chain, const sluice_value* arguments) const {
    Tail tail = chain.tail;
    if (chain.residual) tail.residual = tensor_in(arguments[eps + 1]);
    if (obstacle_to(arguments) != nullptr || !suits(tensor_in(arguments[input]), chain, tail.residual)) return {};
    calls_.taken.add(std::ssize(chain.members));
    return {batch_norm(arguments, tail, threads_)};
  }

  /// The longest that the host allows, or else the batch norm alone.
  Chain fuse_chain(const GraphView& graph, int64_t lead) const {
    for (const Chain& chain : chains_from(graph, lead)) {
      Fusion fusion{.name = "fused::batch_norm",
                    .members = chain.members,
                    .arguments = {graph[lead].arguments, graph[lead].arguments + eps + 1},
                    .results = {chain.members.back()},
                    .call = [this, chain](const sluice_value* arguments) { return run_chain(chain, arguments); }};
      if (chain.residual) fusion.arguments.push_back(value_of(*chain.residual));
      if (graph.fuse(std::move(fusion))) return chain;
    }
    return {.members = {lead}};
  }

  void rewrite(const GraphView& graph, uint32_t flags) const {
    const std::vector<bool> needs_gradient = needs_of_gradients(graph, flags);
    for (int64_t lead = 0; lead < graph.size(); ++lead) {
      if (graph.name(lead) != "aten::batch_norm") continue;
      const Chain chain = fuse_chain(graph, lead);
      if (!needs_gradient[chain.members.back()]) fold(graph, chain);
    }
  }

  int threads_;
  kernels::Calls calls_;
  Counter not_images_;
  Counter other_layout_;
  Counter one_value_;
  Counter incomplete_;
  GraphPass pass_;
  Folding folding_;
};

}  // namespace

SLUICE_PLUGIN(FusedBatchNorm, .name = "fused_batch_norm",
              .help = "Batch norm with the sum, activation and max pooling after it in one kernel",
              .accuracy = SLUICE_WITHIN_ROUNDING)
