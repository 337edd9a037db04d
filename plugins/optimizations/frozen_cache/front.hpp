// The front of a graph: the nodes that take a sample through frozen weights, and give the same each time.
#pragma once

#include <sluice/graph.hpp>

namespace frozen {

struct Front {
  std::vector<int64_t> members;
  std::vector<int64_t> results;
  /// For each result, whether it is needed only as the output "embedding".
  std::vector<bool> is_only_embedding;
  bool rest_writes = false;  ///< a later node works in place on what may be a result
};

class FrontFinder {
 public:
  FrontFinder(const sluice::GraphView& graph, const sluice_run& run);

  /// The signatures of the values at which the whole front ends; none if it is not worth caching. Two graphs of one
  /// model give a value the same signature if they compute it alike.
  std::vector<uint64_t> ends() const;
  /// Empty unless this graph has those values too.
  std::optional<Front> front_up_to(const std::vector<uint64_t>& ends) const;

 private:
  /// A node's stage is at least that of each node that it reads.
  enum class Stage : uint8_t { fixed, from_inputs, front, changing };

  Stage stage_of(int64_t node, const sluice_parameter* parameter) const;
  uint64_t signature_of(int64_t node, const sluice_parameter* parameter) const;

  sluice::GraphView graph_;
  std::vector<Stage> stages_;
  std::vector<uint64_t> signatures_;
  bool writes_weights_ = false;
};

}  // namespace frozen
