#include "folding.hpp"

#include <cmath>
#include <sluice/autograd.hpp>

#include "kernels/conv2d.hpp"

namespace fusion {

using namespace sluice;

namespace {

namespace conv2d = kernels::conv2d;

/// The call begins with the batch norm's weight and bias in the places of the scale and the shift, and then has these.
enum Statistic : uint8_t { given_mean = conv2d::second_setting + 1, given_variance, given_eps };

bool can_fold(const KernelCall& call, const kernels::Calls& calls) {
  const Tensor filters = call.tensor(conv2d::weight);
  if (!call.tensor(conv2d::input) || !filters || filters.rank() != 4) return false;
  for (int i = 0; i < call.op.argument_count && autograd().grad_enabled() != 0; ++i) {
    if (call.tensor(i) && call.tensor(i).requires_grad()) return false;
  }
  for (const int which : std::array<int, 4>{conv2d::scale, conv2d::shift, given_mean, given_variance}) {
    const Tensor values = call.tensor(which);
    if (!values || calls.obstacle_in(values) != nullptr || values.shape() != Shape{filters.size(0)} ||
        !values.is_contiguous())
      return false;
  }
  const bool adds_number = !call.tensor(conv2d::residual) && call.arguments[conv2d::residual].type != SLUICE_VALUE_NONE;
  return !adds_number && call.arguments[given_eps].type == SLUICE_VALUE_FLOAT;
}

void convolve(const KernelCall& call, const kernels::Calls& calls) {
  if (!can_fold(call, calls)) return;
  const auto values = [&](int which) { return call.tensor(which).data<float>(); };
  const float* gains = values(conv2d::scale);
  const float* offsets = values(conv2d::shift);
  const float* means = values(given_mean);
  const float* variances = values(given_variance);
  std::vector<float> scales(call.tensor(given_mean).numel());
  std::vector<float> shifts(scales.size());
  for (size_t c = 0; c < scales.size(); ++c) {
    scales[c] = static_cast<float>(gains[c] / std::sqrt(variances[c] + call.arguments[given_eps].as.real));
    shifts[c] = static_cast<float>(offsets[c] - (double{means[c]} * scales[c]));
  }
  const Tensor scale = Tensor::copy_of(scales);
  const Tensor shift = Tensor::copy_of(shifts);
  std::vector arguments(call.arguments, call.arguments + call.op.argument_count);
  arguments[conv2d::scale] = to_value(scale);
  arguments[conv2d::shift] = to_value(shift);
  call.fall_back(arguments.data());
  const bool activates = arguments[conv2d::activation].as.integer != kernels::Activation::none;
  if (call.results[0].type == SLUICE_VALUE_TENSOR)
    calls.taken.add(1 + (call.tensor(conv2d::residual) ? 1 : 0) + (activates ? 1 : 0));
}

}  // namespace

std::vector<bool> needs_of_gradients(const GraphView& graph, uint32_t flags) {
  std::vector<bool> needs(graph.size());
  for (int64_t node = 0; node < graph.size() && (flags & SLUICE_PASS_TRAINING) != 0; ++node) {
    if (graph.has(node, SLUICE_NODE_NO_GRADIENTS)) continue;
    const Tensor constant = Tensor::borrow(graph[node].tensor);
    const auto needs_one = [&](int64_t source) -> bool { return needs[source]; };
    needs[node] =
        constant ? constant.requires_grad() : std::ranges::any_of(sources_of(arguments_of(graph[node])), needs_one);
  }
  return needs;
}

void fold(const GraphView& graph, const Chain& chain) {
  const sluice_argument* norm = graph[chain.members[0]].arguments;
  const int64_t layer = norm[input].source;
  const auto is = [](const sluice_argument& argument, int64_t value) {
    return argument.source == SLUICE_LITERAL && argument.literal.as.integer == value;
  };
  if (chain.tail.window > 0 || !is(norm[training], 0) || layer < 0 || graph.name(layer) != "aten::conv2d" ||
      graph[layer].reader_count != 1 || graph.has(layer, SLUICE_NODE_FUSED) ||
      !is(graph[layer].arguments[conv2d::groups], 1)) {
    return;
  }
  const kernels::Activation& activation = chain.tail.activation;
  Fusion fusion{.name = conv2d::with_epilogue.data(),  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal
                .members = chain.members,
                .arguments = {graph[layer].arguments, graph[layer].arguments + conv2d::scale},
                .results = {chain.members.back()},
                .call = [](const sluice_value* /*arguments*/) { return std::vector<Tensor>(); }};
  fusion.members.push_back(layer);
  fusion.arguments.insert(fusion.arguments.end(),
                          {norm[weight], norm[bias], chain.residual ? value_of(*chain.residual) : literal(none),
                           literal(int64_t{activation.kind}), literal(double{activation.first}),
                           literal(double{activation.second}), norm[running_mean], norm[running_var], norm[eps]});
  graph.fuse(std::move(fusion));
}

void Folding::install(const Context& context, const kernels::Calls& calls) {
  const auto choice = [&calls](std::string_view name) -> Kernel {
    if (name != conv2d::with_epilogue) return {};
    return [&calls](const KernelCall& call) { convolve(call, calls); };
  };
  substitute(context, choice, SLUICE_ORDER_LAYOUT + 1);  // so that it declines before anything is converted
}

}  // namespace fusion
