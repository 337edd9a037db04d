#include "next_tokens.hpp"

#include <sluice/losses.hpp>

namespace exported {

using namespace sluice;

std::map<std::string, int64_t> add_next_token_loss(sluice::Graph& graph, int64_t logits, const InputType& tokens,
                                                   bool is_for_one_sample) {
  const auto add = [&](const char* name, std::initializer_list<sluice_argument> arguments, uint32_t flags = 0) {
    return value_of(graph.add(name, arguments, nullptr, flags));
  };
  const Shape shape{is_for_one_sample ? 1 : -1, -1};
  const sluice_argument next = add("targets", {literal(tokens.source), literal(Dtype{SLUICE_INT64}), literal(shape),
                                               literal(double{SLUICE_NO_LABEL}), literal(tokens.least_length)});
  const sluice_argument rows = add("aten::flatten.using_ints", {value_of(logits), literal(0), literal(1)});
  const sluice_argument labels = add("aten::flatten.using_ints", {next, literal(0), literal(1)});
  const sluice_argument losses = add("aten::cross_entropy_loss", {rows, labels, literal(none), literal(unreduced)});

  constexpr uint32_t detached = SLUICE_NODE_NO_GRADIENTS;
  const sluice_argument ignored = add("aten::eq.Scalar", {labels, literal(int64_t{SLUICE_NO_LABEL})});
  const sluice_argument chances = add("aten::softmax.int", {rows, literal(1)}, detached);
  const auto where_labelled = [&](const sluice_argument& values) {
    const sluice_argument kept = add("aten::masked_fill.Scalar", {values, ignored, literal(0)}, detached);
    return add("aten::view_as", {kept, next}, detached).source;
  };
  const Shape across{1};
  const sluice_argument terms = add("aten::special_entr", {chances}, detached);
  return {{SLUICE_TOKEN_ENTROPY, where_labelled(add("aten::sum.dim_IntList", {terms, literal(across)}, detached))},
          {SLUICE_EXPECTED_TOKEN, where_labelled(add("aten::argmax", {chances, literal(1)}, detached))},
          {SLUICE_EXPECTED_PROBABILITY, where_labelled(add("aten::amax", {chances, literal(across)}, detached))},
          {SLUICE_TOKEN_LOSS, add("aten::view_as", {losses, next}).source}};
}

void predict_next_tokens(const Graph& graph, std::vector<Tensor> inputs, const Pass& pass) {
  const Tensor targets = pass.targets();
  if (!targets) return;
  const int64_t length = targets.size(1);
  // A negative margin cuts. The graph may want its inputs longer than the batch has them.
  const auto shifted = [](const Tensor& x, int64_t by, int64_t width, int64_t padding) {
    return call<"aten::constant_pad_nd">(x, Shape{by, width - x.size(1) - by}, padding);
  };
  const Tensor next = shifted(targets, -1, inputs[0].size(1), SLUICE_NO_LABEL);
  inputs.push_back(next);
  for (const auto& [name, values] : graph.run(inputs, pass)) {
    if (name == SLUICE_TOKEN_LOSS) pass.output("loss", mean_over_labelled(values, next));
    if (name == SLUICE_TOKEN_LOSS || name == SLUICE_EXPECTED_TOKEN || name == SLUICE_EXPECTED_PROBABILITY ||
        name == SLUICE_TOKEN_ENTROPY) {
      pass.output(name.c_str(), shifted(detach(values), 1, length, 0));
    }
  }
}

}  // namespace exported
