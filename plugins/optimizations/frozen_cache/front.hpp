// The front of a graph: the nodes that take a sample through frozen weights, and give the same each time.
#pragma once

#include <variant>

#include "dataflow/dataflow.hpp"
#include "store.hpp"

namespace frozen {

/// One of the front's results.
struct End {
  Part::Form form = Part::whole;
  dataflow::Factor positions;      ///< for the form `tokens`
  bool is_only_embedding = false;  ///< it is needed only as the output "embedding"
};

struct Front {
  std::vector<int64_t> members;
  std::vector<int64_t> results;
  std::vector<End> ends;     ///< for each result
  bool rest_writes = false;  ///< a later node works in place on what may be a result
  dataflow::Conditions conditions;
  int64_t least_length = 1;

  /// Whether what was proved of the front holds for this batch, and its results are as long as the batch is.
  bool holds_for(const sluice_batch& batch) const;
};

/// Why there is no front to keep.
enum class Obstacle : int64_t { none = -1, no_front, odd_results, other_samples, padding, unknown, changing_inputs };

class FrontFinder {
 public:
  FrontFinder(const sluice::GraphView& graph, const sluice_run& run);

  /// The signatures of the values at which the whole front ends; none if it is not worth caching. Two graphs of one
  /// model give a value the same signature if they compute it alike.
  std::vector<uint64_t> ends() const;
  /// An obstacle unless this graph has those values too, and a sample's part of them can serve in any other batch.
  std::variant<Front, Obstacle> front_up_to(const std::vector<uint64_t>& ends) const;
  bool is_for_one_sample() const { return flow_.is_for_one_sample(); }

 private:
  /// A node's stage is at least that of each node that it reads.
  enum class Stage : uint8_t { fixed, from_inputs, front, changing };

  Stage stage_of(int64_t node, const sluice_parameter* parameter) const;
  uint64_t signature_of(int64_t node, const sluice_parameter* parameter) const;
  std::optional<End> end_at(int64_t result, const std::vector<bool>& is_member) const;
  Obstacle reader_of_padding(const Front& front) const;
  Obstacle first_obstacle() const;

  sluice::GraphView graph_;
  dataflow::Dataflow flow_;
  bool is_alone_;  ///< the graph is for one sample of fixed shape, so there is nothing to prove
  std::vector<Stage> stages_;
  std::vector<uint64_t> signatures_;
  bool writes_weights_ = false;
};

}  // namespace frozen
