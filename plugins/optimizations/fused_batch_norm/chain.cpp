#include "chain.hpp"

#include "kernels/activations.hpp"

namespace fusion {

using namespace sluice;
using kernels::Activation;

namespace {

/// The one value of a list such as [2, 2]; `otherwise` for an empty list, and -1 if there is no such value.
int64_t square(const sluice_value& list, int64_t otherwise = -1) {
  if (list.type != SLUICE_VALUE_INTS) return list.type == SLUICE_VALUE_INT ? list.as.integer : -1;
  if (list.count == 0) return otherwise;
  return list.count <= 2 && list.as.integers[0] == list.as.integers[list.count - 1] ? list.as.integers[0] : -1;
}

/// `settings` are max_pool2d's arguments after its input.
bool take_pooling(const std::vector<sluice_value>& settings, Tail& tail) {
  constexpr int64_t max_window = 15;  // a place in the window must fit a byte
  tail.window = square(settings[0]);
  tail.stride = square(settings[1], tail.window);
  tail.padding = square(settings[2]);
  const bool rounds_down = settings[4].type != SLUICE_VALUE_NONE && settings[4].as.integer == 0;
  return tail.window >= 1 && tail.window <= max_window && tail.stride >= 1 && tail.padding >= 0 &&
         2 * tail.padding <= tail.window && square(settings[3]) == 1 && rounds_down;
}

/// Adds `next`, which reads the chain's last node, if the kernel has room for it.
bool extend(Chain& chain, const GraphView& graph, int64_t next) {
  const std::span arguments = arguments_of(graph[next]);
  const int64_t last = chain.members.back();
  const Activation::Kind so_far = chain.tail.activation.kind;
  chain.members.push_back(next);
  if (chain.tail.window > 0) return false;
  if (graph.is_plain_sum(next)) {
    const bool has_room = !chain.residual && so_far == Activation::none;
    chain.residual = arguments[arguments[0].source == last ? 1 : 0].source;
    return has_room;
  }
  std::vector<sluice_value> settings;
  for (const sluice_argument& argument : arguments.subspan(1)) settings.push_back(argument.literal);
  if (graph.name(next) == "aten::max_pool2d")
    return !chain.residual && so_far <= Activation::relu && take_pooling(settings, chain.tail);
  const std::optional<Activation> activation = kernels::activation_of(graph.name(next), settings);
  if (!activation || so_far != Activation::none) return false;
  chain.tail.activation = *activation;
  return !chain.residual || activation->kind == Activation::relu;
}

}  // namespace

std::vector<Chain> chains_from(const GraphView& graph, int64_t lead) {
  std::vector<Chain> chains;
  Chain chain{.members = {lead}};
  while (const std::optional<int64_t> next = graph.only_reader(chain.members.back())) {
    if (!extend(chain, graph, *next)) break;
    chains.insert(chains.begin(), chain);
  }
  return chains;
}

}  // namespace fusion
