// Building, reading and rewriting graphs; graphs.h has the rules.
#pragma once

#include "optimization.hpp"

namespace sluice {

inline const sluice_graphs& graphs() { return extension<sluice_graphs>(SLUICE_GRAPHS); }

/// The argument that is the value of an earlier node.
inline sluice_argument value_of(int64_t node) { return {.source = node}; }
/// It borrows from a string or a list, until the graph has copied it.
sluice_argument literal(const auto& value) { return {.source = SLUICE_LITERAL, .literal = to_value(value)}; }

inline std::span<const sluice_argument> arguments_of(const sluice_node& node) {
  return {node.arguments, static_cast<size_t>(node.argument_count)};
}
inline std::span<const int64_t> readers_of(const sluice_node& node) {
  return {node.readers, static_cast<size_t>(node.reader_count)};
}

/// The nodes whose values these arguments read, in lists too.
inline std::vector<int64_t> sources_of(std::span<const sluice_argument> arguments) {
  std::vector<int64_t> sources;
  for (const sluice_argument& argument : arguments) {
    if (argument.source >= 0) sources.push_back(argument.source);
    for (const int64_t source : sources_of({argument.items, static_cast<size_t>(argument.item_count)}))
      sources.push_back(source);
  }
  return sources;
}

/// "aten::relu_" and "aten::view.dtype" as "relu" and "view".
inline std::string_view family_of(std::string_view name) {
  if (name.starts_with("aten::")) name.remove_prefix(std::string_view("aten::").size());
  name = name.substr(0, name.find('.'));
  return name.ends_with('_') ? name.substr(0, name.size() - 1) : name;
}

/// See sluice_fusion.
struct Fusion {
  const char* name;
  std::vector<int64_t> members;
  std::vector<sluice_argument> arguments;
  std::vector<int64_t> results;
  /// Returns a tensor for each result, or none to decline.
  std::function<std::vector<Tensor>(const sluice_value* arguments)> call;
  std::function<void(const std::vector<Tensor>& results)> observe;
};

/// A graph that somebody else owns.
class GraphView {
 public:
  explicit GraphView(sluice_graph* handle) : handle_(handle) {}

  int64_t size() const { return graphs().count(handle_); }
  const sluice_node& operator[](int64_t number) const {
    const sluice_node* node = graphs().node(handle_, number);
    if (node == nullptr) throw Error("the graph has no node ", number);
    return *node;
  }
  std::string_view name(int64_t number) const { return (*this)[number].name; }
  bool has(int64_t number, uint32_t flags) const { return ((*this)[number].flags & flags) != 0; }

  /// The one node that reads this one, if it could be fused with it.
  std::optional<int64_t> only_reader(int64_t number) const {
    const sluice_node& node = (*this)[number];
    if (node.reader_count != 1 || !can_join(number, node.readers[0])) return {};
    return node.readers[0];
  }
  /// Whether neither is in a fusion yet, and both run in the same grad mode.
  bool can_join(int64_t first, int64_t second) const {
    return !has(first, SLUICE_NODE_FUSED) && !has(second, SLUICE_NODE_FUSED) &&
           has(first, SLUICE_NODE_NO_GRADIENTS) == has(second, SLUICE_NODE_NO_GRADIENTS);
  }
  /// Whether it adds the values of two nodes, with no factor.
  bool is_plain_sum(int64_t number) const {
    if (name(number) != "aten::add.Tensor" && name(number) != "aten::add_.Tensor") return false;
    const sluice_argument* given = (*this)[number].arguments;
    return given[0].source >= 0 && given[1].source >= 0 && given[2].literal.type == SLUICE_VALUE_INT &&
           given[2].literal.as.integer == 1;
  }

  /// False if the host refuses, since the model could tell the difference.
  bool fuse(Fusion fusion) const {
    auto* kept = new Fusion(std::move(fusion));
    const auto call = [](void* self, const sluice_value* arguments, sluice_value* results) {
      return guard([&] {
        for (Tensor& result : static_cast<Fusion*>(self)->call(arguments)) *results++ = result_of(std::move(result));
      });
    };
    const auto observe = [](void* self, sluice_tensor* const* results) {
      const Fusion& own = *static_cast<Fusion*>(self);
      return guard([&] { own.observe(borrow_all(results, std::ssize(own.results))); });
    };
    const sluice_fusion table{.size = sizeof table,
                              .self = kept,
                              .name = kept->name,
                              .members = kept->members.data(),
                              .member_count = std::ssize(kept->members),
                              .arguments = kept->arguments.data(),
                              .argument_count = std::ssize(kept->arguments),
                              .results = kept->results.data(),
                              .result_count = std::ssize(kept->results),
                              .call = call,
                              .observe = kept->observe ? +observe : nullptr,
                              .release = [](void* self) { delete static_cast<Fusion*>(self); }};
    int32_t done = 0;
    check(graphs().fuse(handle_, &table, &done));
    return done != 0;
  }

 protected:
  sluice_graph* handle_;
};

/// A model's own graph. Such a model sets `runs_graphs`.
class Graph : public GraphView {
 public:
  Graph() : GraphView(nullptr) { check(graphs().create(&handle_)); }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() { graphs().release(handle_); }

  /// Each returns the node's number.
  int64_t add(const char* name, std::span<const sluice_argument> arguments = {}, const char* label = nullptr,
              uint32_t flags = 0) {
    return add(sized<sluice_node>(name, arguments.data(), static_cast<int32_t>(arguments.size()), flags, label));
  }
  int64_t add_constant(const Tensor& tensor) {
    return add({.size = sizeof(sluice_node), .name = "constant", .tensor = tensor.get()});
  }
  int64_t add_output(const char* name, int64_t node) { return add("output", std::array{value_of(node)}, name); }

  void run(const std::vector<Tensor>& inputs, const sluice_pass& pass) const {
    check(graphs().run(handle_, to_value(inputs).as.tensors, std::ssize(inputs), &pass));
  }

 private:
  int64_t add(const sluice_node& node) {
    check(graphs().add(handle_, &node));
    return size() - 1;
  }
};

/// An optimization's rewriting pass. Keep it as a member. It counts the passes that run without fusions.
class GraphPass {
 public:
  /// `flags` are those of sluice_pass.
  using Rewrite = std::function<void(const GraphView& graph, uint32_t flags)>;

  GraphPass(const Context& context, Rewrite rewrite, int32_t order = 0)
      : rewrite_(std::move(rewrite)),
        unfused_{Counter::of_passed_on(context, "no fusing in a model that is not static"),
                 Counter::of_passed_on(context, "no fusing while a signal watches the layers"),
                 Counter::of_passed_on(context, "no fusing where the length of an input varies")} {
    const auto table = sized<sluice_graph_seam>(this, callback<&GraphPass::rewrite>, callback<&GraphPass::unfused>);
    Optimization::wrap(context, SLUICE_SEAM_GRAPH, table, next_, order);
  }
  GraphPass(const GraphPass&) = delete;
  GraphPass& operator=(const GraphPass&) = delete;
  ~GraphPass() = default;

 private:
  void rewrite(sluice_graph* graph, uint32_t flags) const {
    check(next_->rewrite(next_->self, graph, flags));
    rewrite_(GraphView(graph), flags);
  }
  void unfused(int32_t why) const {
    check(next_->unfused(next_->self, why));
    if (why < std::ssize(unfused_)) unfused_.at(why).add();
  }

  Rewrite rewrite_;
  std::array<Counter, 3> unfused_;
  const sluice_graph_seam* next_ = nullptr;
};

}  // namespace sluice
