// One run of a graph.
#include <sluice/autograd.hpp>
#include <sluice/functions.hpp>

#include "graph/arithmetic.hpp"
#include "graph/graph.hpp"
#include "libtorch/backend.hpp"

namespace sluice {

/// What a node gave: a tensor, a number, or several of either.
struct NodeValue {
  sluice_value plain{};
  Tensor tensor;
  std::vector<NodeValue> items;
};

namespace {

NodeValue holding(const Tensor& tensor) { return {to_value(tensor), tensor, {}}; }

NodeValue take_result(const sluice_value& result) {
  if (result.type == SLUICE_VALUE_TENSOR) return {result, Tensor::take(result.as.tensor), {}};
  NodeValue value;
  for (int32_t i = 0; i < result.count; ++i) {
    const bool tensors = result.type == SLUICE_VALUE_TENSORS;
    value.items.push_back(
        take_result(tensors ? result_of(Tensor::take(result.as.tensors[i])) : to_value(result.as.integers[i])));
  }
  if (result.type != SLUICE_VALUE_TENSORS && result.type != SLUICE_VALUE_INTS) value.plain = result;
  return value;
}

/// Says why a lookup in an embedding table has failed, if the data is to blame.
void require_known_tokens(std::span<const sluice_value> arguments) {
  const int64_t rows = tensor_in(arguments[0]).size(0);
  for (const int64_t id : to_vector<int64_t>(tensor_in(arguments[1]))) {
    if (id < 0 || id >= rows) {
      throw BadInput("the model has an embedding for the numbers 0 to ", rows - 1, ", but got ", id,
                     R"(; use the model's own "tokenizer", and a "max_length" that the model was made for)");
    }
  }
}

/// One call's arguments as ABI values, with the lists that those borrow.
class Evaluated {
 public:
  Evaluated(std::span<const sluice_argument> arguments, const std::vector<NodeValue>& values) : values_(values) {
    all_.reserve(arguments.size());
    for (const sluice_argument& argument : arguments) all_.push_back(evaluate(argument));
  }
  std::span<const sluice_value> all() const { return all_; }

 private:
  sluice_value evaluate(const sluice_argument& argument) {
    if (argument.source == SLUICE_LITERAL) return argument.literal;
    std::vector<sluice_value> items;
    if (argument.source >= 0) {
      const NodeValue& value = values_[argument.source];
      if (value.items.empty()) return value.plain;
      for (const NodeValue& item : value.items) items.push_back(item.plain);
    }
    for (const sluice_argument& item : std::span(argument.items, argument.item_count)) items.push_back(evaluate(item));
    return list_of(items);
  }

  sluice_value list_of(const std::vector<sluice_value>& items) {
    const auto any = [&](int32_t type) { return std::ranges::count(items, type, &sluice_value::type) > 0; };
    const auto fill = [&](auto& lists, const auto& convert) {
      std::ranges::transform(items, std::back_inserter(lists.emplace_back()), convert);
      return to_value(lists.back());
    };
    if (any(SLUICE_VALUE_TENSOR) || any(SLUICE_VALUE_NONE)) return fill(tensors_, tensor_in);
    if (!any(SLUICE_VALUE_FLOAT)) return fill(integers_, [](const sluice_value& item) { return item.as.integer; });
    return fill(reals_, [](const sluice_value& item) {
      return item.type == SLUICE_VALUE_FLOAT ? item.as.real : static_cast<double>(item.as.integer);
    });
  }

  const std::vector<NodeValue>& values_;
  std::vector<sluice_value> all_;
  // Growing these moves the inner vectors, which keeps their elements in place.
  std::vector<std::vector<Tensor>> tensors_;
  std::vector<std::vector<int64_t>> integers_;
  std::vector<std::vector<double>> reals_;
};

}  // namespace
}  // namespace sluice

using namespace sluice;

class sluice_graph::Replay {
 public:
  Replay(const sluice_graph& graph, std::span<sluice_tensor* const> inputs, const sluice_pass& pass, bool fuses)
      : graph_(graph), pass_(pass), fuses_(fuses), values_(graph.nodes_.size()) {
    size_t used = 0;
    for (size_t number = 0; number < values_.size(); ++number) {
      if (graph.nodes_[number].kind != Node::Kind::input) continue;
      if (used < inputs.size()) values_[number] = holding(Tensor::borrow(inputs[used]));
      ++used;
    }
    if (used != inputs.size()) throw Error("the graph has ", used, " inputs, but was given ", inputs.size());
  }

  /// The first `declined` of the first step's fusions have been tried.
  void run(std::span<const Step> steps, size_t declined = 0) {
    for (; !steps.empty(); declined = 0) {
      const Step& first = steps.front();
      const Fused* fused = fuses_ && declined < first.fusions.size() ? first.fusions[declined] : nullptr;
      const std::span done = steps.first(fused != nullptr ? fused->members.size() : 1);
      if (fused == nullptr) {
        compute(first.node);
      } else if (!call(*fused)) {
        run(done, declined + 1);
        show_results(*fused);
      }
      for (const Step& step : done) {
        for (const int64_t number : step.last_uses) values_[number] = {};
      }
      steps = steps.subspan(done.size());
    }
  }

 private:
  void compute(int64_t number) {
    const Node& node = graph_.nodes_[number];
    const std::span arguments = node.arguments.all();
    NodeValue& value = values_[number];
    switch (node.kind) {
      case Node::Kind::input: return;
      case Node::Kind::output:
        check(pass_.output(pass_.self, node.label.c_str(), values_[arguments[0].source].tensor.get()));
        return;
      case Node::Kind::constant: value = holding(node.tensor); break;
      case Node::Kind::item: value = values_[arguments[0].source].items.at(arguments[1].literal.as.integer); break;
      case Node::Kind::arithmetic: value.plain = arithmetic().at(node.name)(Evaluated(arguments, values_).all()); break;
      case Node::Kind::call: value = call(node); break;
    }
    if (pass_.layer != nullptr && !node.label.empty() && value.tensor)
      check(pass_.layer(pass_.self, node.label.c_str(), value.tensor.get()));
  }

  NodeValue call(const Node& node) const {
    const Evaluated arguments(node.arguments.all(), values_);
    std::optional<GradMode> mode;
    if ((node.shown.flags & SLUICE_NODE_NO_GRADIENTS) != 0) mode.emplace(false);
    const int32_t count = operators().describe(node.op)->result_count;
    std::vector<sluice_value> results(count);
    try {
      check(operators().call(node.op, arguments.all().data(), node.shown.argument_count, results.data(), count));
    } catch (const Error&) {
      if (node.name == "aten::embedding") require_known_tokens(arguments.all());
      throw;
    }
    if (count == 1) return take_result(results[0]);
    NodeValue value;
    for (const sluice_value& result : results) value.items.push_back(take_result(result));
    return value;
  }

  /// False if it declines.
  bool call(const Fused& fused) {
    const Evaluated arguments(fused.arguments.all(), values_);
    std::optional<GradMode> mode;
    if (!fused.has_gradients) mode.emplace(false);
    std::vector<sluice_value> results(fused.results.size());
    backend::call_own_operator(fused.op, {fused.table.self, fused.table.call}, arguments.all().data(), results.data());
    const auto given = std::ranges::count(results, SLUICE_VALUE_TENSOR, &sluice_value::type);
    for (size_t i = 0; i < results.size(); ++i) values_[fused.results[i]] = take_result(results[i]);
    if (given != 0 && given != std::ssize(results)) throw Error(fused.op->name, " gave only some of its results");
    return given != 0;
  }

  void show_results(const Fused& fused) const {
    if (fused.table.observe == nullptr) return;
    std::vector<sluice_tensor*> results(fused.results.size());
    std::ranges::transform(fused.results, results.begin(),
                           [&](int64_t number) { return values_[number].tensor.get(); });
    check(fused.table.observe(fused.table.self, results.data()));
  }

  const sluice_graph& graph_;
  const sluice_pass& pass_;
  bool fuses_;
  std::vector<NodeValue> values_;
};

void sluice_graph::run(std::span<sluice_tensor* const> inputs, const sluice_pass& pass) {
  const bool is_being_recorded = backend::CallObserver::is_active();
  if (!is_being_recorded) rewrite(pass.flags);
  if (steps_.empty()) plan_steps();
  if (pass.layer != nullptr) note_unfused(pass, SLUICE_UNFUSED_WATCHED);
  const auto replay = [&] { Replay(*this, inputs, pass, pass.layer == nullptr && !is_being_recorded).run(steps_); };
  if ((pass.flags & SLUICE_PASS_REHEARSAL) == 0) {
    replay();
    return;
  }
  // A graph may write to weights too, as an embedding with max_norm does.
  std::vector<Tensor> written;
  for (const Node& node : nodes_) {
    if (node.tensor && (node.shown.flags & SLUICE_NODE_WRITTEN) != 0) written.push_back(node.tensor);
  }
  sluice_status status = SLUICE_OK;
  backend::with_values_restored(written, [&] { status = guard(replay); });
  check(status);
}
