// The order in which a graph's nodes run, and which of them may become one call without the model noticing.
#pragma once

#include <boost/dynamic_bitset.hpp>
#include <deque>

#include "graph/node.hpp"

namespace sluice {

class Schedule {
 public:
  /// Also sets the flags that the host works out. `nodes` must outlive it.
  explicit Schedule(std::deque<Node>& nodes);

  const std::vector<int64_t>& order() const { return order_; }
  /// Moves `members` next to each other, where they then stay. False, with nothing changed, if that is not safe.
  bool gather(std::span<const int64_t> members, std::span<const int64_t> results);

 private:
  using NodeSet = boost::dynamic_bitset<>;
  /// What some nodes do. A block of memory goes by the node that made it.
  struct Effects {
    explicit Effects(size_t count) : nodes(count), read(count), touched(count), written(count) {}
    void add(const Effects& more);
    bool must_follow(const Effects& earlier) const;

    NodeSet nodes;
    NodeSet read;     ///< values
    NodeSet touched;  ///< memory
    NodeSet written;  ///< memory
    bool draws = false;
  };

  NodeSet memory_of(std::span<const int64_t> values) const;
  Effects effects_of(std::span<const int64_t> numbers) const;
  /// Those that lie only partly in `wanted` fall apart into their nodes.
  std::vector<std::vector<int64_t>> units_split_by(const NodeSet& wanted) const;
  bool keeps_to_itself(const NodeSet& members, std::span<const int64_t> results) const;

  const std::deque<Node>& nodes_;
  std::vector<NodeSet> memory_;  ///< for each value, the blocks that it may lie in
  /// Nodes that move as one: a single node, or the members of a fusion.
  std::vector<std::vector<int64_t>> units_;
  std::vector<int64_t> order_;
};

}  // namespace sluice
