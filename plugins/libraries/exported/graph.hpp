// An exported graph, handed to the host to replay. docs/models.md describes the format.
#pragma once

#include <sluice/graph.hpp>
#include <sluice/model.hpp>

#include "archive.hpp"

namespace exported {

/// What one of a graph's inputs stands for; see dataflow/README.md.
struct InputType {
  int64_t source;  ///< the number of the data's input
  sluice_dtype dtype;
  sluice::Shape shape;            ///< of one sample, with -1 for a length that varies
  std::optional<double> padding;  ///< unless it has none, or has it in front
  int64_t least_length;
};

/// The values that come before a graph's own nodes.
struct Given {
  std::vector<sluice::Tensor> state;
  std::vector<bool> is_targets;  ///< for each input
  bool reads_tokens;
  std::vector<InputType> types;  ///< for each input, or none
  bool predicts_tokens = false;  ///< its output is then turned into a loss; see next_tokens.hpp
};

class Graph {
 public:
  /// Refuses a node that cannot be replayed.
  Graph(const Json& graph, const Given& given, bool is_for_one_sample, sluice::Device device, std::string_view remedy);

  /// Returns the named outputs.
  std::vector<std::pair<std::string, sluice::Tensor>> run(const std::vector<sluice::Tensor>& inputs,
                                                          const sluice::Pass& pass) const;
  bool has_output(const std::string& name) const { return outputs_.contains(name); }
  /// The operator that computes an output, looking through changes of shape.
  std::string_view operator_behind(const std::string& output) const;
  /// Whether its output "embedding" is one that find_embedding chose.
  bool found_embedding() const { return found_embedding_; }
  /// Whether it reads no number out of a tensor, and so always makes the same calls.
  bool is_static() const { return is_static_; }

 private:
  void add_input(const Given& given, size_t number, bool is_for_one_sample);
  void add(const Json& described, sluice::Device device, std::string_view remedy);

  sluice::Graph graph_;
  std::map<std::string, int64_t> outputs_;
  bool is_static_ = true;
  bool found_embedding_ = false;
};

/// What enters the head that leads to the node `end`: the dense layers there, or else the last convolution. With
/// `of_tokens`, all tokens stand in for the one that the head reads.
std::optional<int64_t> find_embedding(const sluice::GraphView& graph, int64_t end, bool of_tokens);

}  // namespace exported
