// Proves from a graph's operators that a sample's values depend neither on other samples nor on the padding.
//
// It is an abstract interpretation: each operator has a rule that gives its result's Value from those of its arguments.
// An operator without a rule, or a use that its rule does not cover, is an obstacle for all that is computed from it.
// README.md says what it takes for granted.
#pragma once

#include <set>
#include <sluice/graph.hpp>

#include "value.hpp"

namespace dataflow {

/// What the proof needs of a batch.
struct Conditions {
  /// Pairs of inputs whose positions the model matches, such as tokens and their mask. An input is paired with itself.
  std::set<std::pair<int64_t, int64_t>> aligned;

  /// Whether each sample has a position in those inputs, and as many in both of a pair.
  bool hold_for(const sluice_batch& batch) const;
};

/// For a count of passed-on calls.
const char* reason_for(Obstacle obstacle);

/// An "input" or "targets" node says in its arguments what it stands for, or else it is an obstacle.
class Dataflow {
 public:
  explicit Dataflow(const sluice::GraphView& graph);

  const Value& operator[](int64_t node) const { return values_[node]; }
  const Conditions& conditions() const { return conditions_; }
  /// Whether the graph is only for batches of one sample. Its values then have no axis of samples.
  bool is_for_one_sample() const { return is_for_one_sample_; }
  /// The graph gets a batch that is shorter than this with more padding.
  int64_t least_length() const { return least_length_; }

  /// The node at which this one's obstacle arose.
  int64_t origin_of(int64_t node) const;
  /// Whether it is [samples, ...], with fixed sizes for the rest.
  bool is_rows(int64_t node) const;
  /// Whether it is [samples, positions, ...], likewise.
  bool is_sequences(int64_t node) const;
  /// Whether it is [samples, positions, width] over the first input, of which the signals take only batches::TokenMean.
  bool is_embedding_of_tokens(int64_t node) const;

 private:
  Value input(int64_t node);
  Value argument(const sluice_argument& given, bool reads_elements) const;
  Value evaluate(int64_t node);
  void follow_memory(int64_t node);

  sluice::GraphView graph_;
  std::vector<Value> values_;
  std::vector<int64_t> owners_;       ///< the node whose memory each one's value may be in
  std::vector<int64_t> last_writes_;  ///< by owner
  Conditions conditions_;
  bool is_for_one_sample_ = false;
  int64_t least_length_ = 1;
};

}  // namespace dataflow
