#include "graph/recording.hpp"

#include <map>
#include <numeric>
#include <sluice/autograd.hpp>
#include <sluice/functions.hpp>

#include <sluice/extent.hpp>
#include "graph/graph.hpp"

namespace sluice {
namespace {

constexpr size_t max_recordings = 16;

/// The slots that a static model may read. They are a recorded graph's inputs, in this order.
constexpr auto given_slots = [] {
  std::array<int, SLUICE_MAX_INPUTS + 1> slots{SLUICE_INPUTS, SLUICE_TARGETS};
  std::iota(slots.begin() + 2, slots.end(), int{SLUICE_MORE_INPUTS});
  return slots;
}();

/// Adds a node to the graph for each call that the model makes.
class Recorder : public backend::CallObserver {
 public:
  Recorder(sluice_graph& graph, const sluice_batch& batch, const sluice_model_view& model)
      : graph_(graph), model_(model) {
    int64_t inputs = 0;
    for (const int slot : given_slots) {
      const bool is_targets = slot == SLUICE_TARGETS;
      const int64_t number = is_targets ? -1 : inputs++;
      const Tensor given = Tensor::borrow(batch.slots[slot]);
      Shape shape = given ? given.shape() : Shape{0};
      shape.at(0) = -1;
      const std::vector type{literal(number), literal(Dtype{given ? given.dtype() : 0}), literal(shape)};
      define(batch.slots[slot], add(is_targets ? "targets" : "input", type));
    }
  }

  void output(const char* name, sluice_tensor* tensor) { outputs_.emplace_back(name, argument_for(tensor)); }

  /// Undoes the writes to tensors from outside. False if the graph must not be replayed.
  bool finish() {
    const GradMode without_gradients(false);
    for (const auto& [target, values] : values_before_writing_) copy(target, values);
    for (const auto& [name, value] : outputs_) {
      if (value.source < 0) return false;
      add("output", {value}, 0, name.c_str());
    }
    return is_safe_;
  }

 private:
  void before(const sluice_operator_info& op, const sluice_value* arguments) override {
    arguments_.clear();
    lists_.clear();
    for (int32_t i = 0; i < op.argument_count; ++i) {
      const sluice_value& given = arguments[i];
      arguments_.push_back(argument_for(given));
      if (((op.written >> i) & 1U) == 0) continue;
      if (given.type == SLUICE_VALUE_TENSOR) prepare_write(tensor_in(given));
      for (const Tensor& item : borrow_all(given.as.tensors, given.type == SLUICE_VALUE_TENSORS ? given.count : 0))
        prepare_write(item);
    }
  }

  void after(const sluice_operator_info& op, const sluice_value* results) override {
    const bool has_gradients = autograd().grad_enabled() != 0;
    if (has_gradients && !began_with_gradients_) is_safe_ = false;
    const int64_t node =
        add(op.name, arguments_, began_with_gradients_ && !has_gradients ? SLUICE_NODE_NO_GRADIENTS : 0);
    for (int32_t i = 0; i < op.result_count; ++i) {
      const sluice_value& result = results[i];
      const int64_t whole = op.result_count == 1 ? node : add("getitem", {value_of(node), literal(i)});
      if (result.type == SLUICE_VALUE_TENSOR) define(result.as.tensor, whole);
      for (int32_t item = 0; result.type == SLUICE_VALUE_TENSORS && item < result.count; ++item)
        define(result.as.tensors[item], add("getitem", {value_of(whole), literal(item)}));
    }
  }

  int64_t add(const char* name, const std::vector<sluice_argument>& arguments, uint32_t flags = 0,
              const char* label = nullptr, sluice_tensor* tensor = nullptr) {
    graph_.add(
        sized<sluice_node>(name, arguments.data(), static_cast<int32_t>(arguments.size()), flags, label, tensor));
    return std::ssize(graph_.nodes()) - 1;
  }

  /// An operator that writes in place gives its tensor a new node.
  void define(sluice_tensor* tensor, int64_t node) { known_[tensor] = {Tensor::borrow(tensor), node}; }

  sluice_argument argument_for(sluice_tensor* tensor) {
    if (tensor == nullptr) return literal(none);
    if (!known_.contains(tensor)) {
      define(tensor, add("constant", {}, 0, nullptr, tensor));
      from_outside_.push_back(Tensor::borrow(tensor));
    }
    return value_of(known_[tensor].second);
  }

  sluice_argument argument_for(const sluice_value& given) {
    if (given.type == SLUICE_VALUE_TENSOR) return argument_for(given.as.tensor);
    if (given.type != SLUICE_VALUE_TENSORS) return literal(given);
    std::vector<sluice_argument>& items = lists_.emplace_back();
    for (sluice_tensor* item : std::span(given.as.tensors, given.count)) items.push_back(argument_for(item));
    return {.source = SLUICE_LIST, .items = items.data(), .item_count = given.count};
  }

  /// `target` may be a view of a tensor from outside. Of those, a replay may write only to the model's own.
  void prepare_write(const Tensor& target) {
    if (!target) return;
    const std::span declared(model_.parameters, model_.parameter_count);
    std::erase_if(from_outside_, [&](const Tensor& outer) {
      if (!extent_of(outer).overlaps(extent_of(target))) return false;
      if (std::ranges::count(declared, outer.get(), &sluice_parameter::tensor) == 0) is_safe_ = false;
      const GradMode without_gradients(false);
      values_before_writing_.emplace_back(outer, clone(outer));
      return true;
    });
  }

  sluice_graph& graph_;
  const sluice_model_view& model_;
  bool began_with_gradients_ = autograd().grad_enabled() != 0;
  bool is_safe_ = true;
  /// It holds every tensor, so that no handle is used again.
  std::map<sluice_tensor*, std::pair<Tensor, int64_t>> known_;
  std::vector<Tensor> from_outside_;  ///< and not yet written to
  std::vector<std::pair<Tensor, Tensor>> values_before_writing_;
  std::vector<std::pair<std::string, sluice_argument>> outputs_;
  std::vector<sluice_argument> arguments_;  ///< of the call under way
  std::list<std::vector<sluice_argument>> lists_;
};

}  // namespace

/// It is a rehearsal, so that the first real step is replayed like any other and a resumed run keeps its bits.
std::shared_ptr<sluice_graph> Recordings::record(const sluice_pass& pass) const {
  Batch batch;  // the model may write to its inputs
  for (int i = 0; i < SLUICE_BATCH_SLOTS; ++i) {
    if (const Tensor given = slot(*pass.batch, i)) set_slot(batch, i, clone(given));
  }
  auto graph = std::make_shared<sluice_graph>();
  Recorder recorder(*graph, batch, model_);
  const auto rehearsal =
      sized<sluice_pass>(&recorder, pass.flags | SLUICE_PASS_REHEARSAL, &batch, callback<&Recorder::output>);
  recorder.observe([&] { check(plain_.forward(plain_.self, &rehearsal)); });
  if (!recorder.finish()) return nullptr;
  graph->rewrite(pass.flags);
  return graph->has_fusions() ? graph : nullptr;
}

bool Recordings::replay(const sluice_pass& pass) {
  const uint32_t flags = model_.table->flags;
  if (!graphs_are_rewritten() || (flags & SLUICE_MODEL_RUNS_GRAPHS) != 0) return false;
  std::optional<int32_t> obstacle;
  if (pass.batch->slots[SLUICE_LENGTHS] != nullptr) obstacle = SLUICE_UNFUSED_VARYING;
  if (pass.layer != nullptr) obstacle = SLUICE_UNFUSED_WATCHED;
  if ((flags & (SLUICE_MODEL_STATIC | SLUICE_MODEL_STATIC_WITH_NAMED_INPUTS)) == 0)
    obstacle = SLUICE_UNFUSED_NOT_STATIC;
  if (obstacle) {
    note_unfused(pass, *obstacle);
    return false;
  }
  const Tensor targets = slot(*pass.batch, SLUICE_TARGETS);
  const Key key{(pass.flags & SLUICE_PASS_TRAINING) != 0, autograd().grad_enabled() != 0,
                targets ? std::optional(targets.shape()) : std::nullopt, slot(*pass.batch, SLUICE_INPUTS).shape()};
  // One that was dropped is made again, so what a step computes never depends on the steps before it.
  if (const auto known = std::ranges::find(kept_, key, &Entry::first); known != kept_.end()) {
    kept_.splice(kept_.begin(), kept_, known);
  } else {
    kept_.emplace_front(key, record(pass));
    if (kept_.size() > max_recordings) kept_.pop_back();
  }
  sluice_graph* graph = kept_.front().second.get();
  if (graph == nullptr) return false;
  std::array<sluice_tensor*, given_slots.size()> inputs{};
  std::ranges::transform(given_slots, inputs.begin(), [&](int slot) { return pass.batch->slots[slot]; });
  graph->run(inputs, pass);
  return true;
}

}  // namespace sluice
