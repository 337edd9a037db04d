// An exported graph, replayed through the operator table. docs/models.md describes the format.
#pragma once

#include <optional>
#include <sluice/model.hpp>
#include <sluice/operator.hpp>

#include "archive.hpp"

namespace exported {

/// What a node gave: a tensor, a number, or several of either.
struct Value {
  sluice_value plain{};
  sluice::Tensor tensor;
  std::vector<Value> items;
};

class Graph {
 public:
  /// Refuses a node that cannot be replayed. Values are numbered: `given` of them come first, then one per node.
  Graph(const Json& graph, size_t given, sluice::Device device, std::string_view remedy);

  /// `values` holds the given ones. Returns the named outputs.
  std::vector<std::pair<std::string, sluice::Tensor>> run(std::vector<Value> values, const sluice::Pass& pass) const;
  bool has_output(const std::string& name) const { return outputs_.contains(name); }
  /// The operator that computes an output, looking through changes of shape.
  std::string_view operator_behind(const std::string& output) const;
  /// Unless it has an output "embedding", makes one of what enters its head: the dense layers at its end, or else its
  /// last convolution. The values from `first_input` on, of those that are given, are its inputs. With `of_tokens`, all
  /// tokens stand in for the one that the head reads.
  void offer_embedding(size_t first_input, bool of_tokens);
  /// Whether offer_embedding has made that output.
  bool found_embedding() const { return found_embedding_; }
  /// Whether it reads no number out of a tensor, and so always makes the same calls.
  bool is_static() const { return is_static_; }

 private:
  struct Argument {
    std::string name;
    std::optional<size_t> source;
    sluice_value literal{};
    std::string string;
    bool is_list = false;
    std::vector<Argument> items;
  };
  struct Node {
    std::string name;
    std::optional<sluice::Operator> op;  ///< empty for arithmetic on sizes and the like
    std::vector<Argument> arguments;
    std::string layer;
    std::optional<bool> grad_mode;
    std::vector<size_t> last_uses;
  };
  class Lists;

  Argument parse_argument(const Json& given, size_t defined);
  /// For each value, whether the inputs have a part in it.
  std::vector<bool> follow_inputs(size_t first_input) const;
  static Value call(const Node& node, const std::vector<Value>& values);

  sluice::Device device_;
  std::vector<Node> nodes_;
  std::map<std::string, size_t> outputs_;
  std::vector<size_t> last_reader_;
  bool is_static_ = true;
  bool found_embedding_ = false;
};

}  // namespace exported
