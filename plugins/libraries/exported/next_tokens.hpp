// The loss of a causal language model, as nodes of its own graph. Optimizations can then fuse it with the head.
#pragma once

#include "graph.hpp"

namespace exported {

/// Adds a last input, for the token that follows each place, and returns the outputs that stand for `logits`.
/// `tokens` is the type of the input whose places those are.
std::map<std::string, int64_t> add_next_token_loss(sluice::Graph& graph, int64_t logits, const InputType& tokens,
                                                   bool is_for_one_sample);

/// Runs such a graph, and hands over what SLUICE_CHAT asks of a model.
void predict_next_tokens(const Graph& graph, std::vector<sluice::Tensor> inputs, const sluice::Pass& pass);

}  // namespace exported
