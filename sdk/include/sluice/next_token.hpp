// The end of a causal language model that has plain logits.
#pragma once

#include "losses.hpp"

namespace sluice {

/// Hands over all that SLUICE_CHAT asks of a model. `logits` is [samples, length, vocabulary], and those at each place
/// are for the token at the next.
inline void output_next_tokens(const Pass& pass, const Tensor& logits) {
  const Tensor targets = pass.targets();
  if (!targets) return;
  const auto shifted = [](const Tensor& x, int by) { return call<"aten::roll">(x, Shape{by}, Shape{1}); };
  // The first target has no label, so it is harmless in the last place.
  const Tensor next = shifted(targets, -1);
  const Tensor logs = call<"aten::log_softmax.int">(to(logits, SLUICE_FLOAT32), 2);
  const Tensor losses = call<"aten::nll_loss">(reshape(logs, {-1, logs.size(2)}), flatten(next), none, unreduced);
  pass.output("loss", mean_over_labelled(losses, next));

  const Tensor probabilities = call<"aten::exp">(detach(logs));
  pass.output(SLUICE_TOKEN_LOSS, shifted(reshape(detach(losses), next.shape()), 1));
  pass.output(SLUICE_EXPECTED_TOKEN, shifted(argmax(probabilities, 2), 1));
  pass.output(SLUICE_EXPECTED_PROBABILITY, shifted(call<"aten::amax">(probabilities, Shape{2}), 1));
  pass.output(SLUICE_TOKEN_ENTROPY, shifted(sum(call<"aten::special_entr">(probabilities), 2), 1));
}

}  // namespace sluice
