#include "graph/schedule.hpp"

#include <sluice/extent.hpp>

namespace sluice {

void Schedule::Effects::add(const Effects& more) {
  nodes |= more.nodes;
  read |= more.read;
  touched |= more.touched;
  written |= more.written;
  draws = draws || more.draws;
}

bool Schedule::Effects::must_follow(const Effects& earlier) const {
  return read.intersects(earlier.nodes) || touched.intersects(earlier.written) || written.intersects(earlier.touched) ||
         (draws && earlier.draws);
}

Schedule::Schedule(std::deque<Node>& nodes) : nodes_(nodes) {
  NodeSet written(nodes.size());
  std::vector<std::pair<int64_t, Extent>> constants;
  for (int64_t number = 0; number < std::ssize(nodes); ++number) {
    Node& node = nodes[number];
    NodeSet memory = memory_of(node.aliased()).set(number);
    if (node.tensor) {
      const Extent own = extent_of(node.tensor);
      for (const auto& [other, extent] : constants) memory[other] = own.overlaps(extent);
      constants.emplace_back(number, own);
    }
    memory_.push_back(std::move(memory));
    written |= memory_of(node.written());
    if (!node.written().empty()) node.shown.flags |= SLUICE_NODE_WRITES;
    if (node.draws_random_numbers()) node.shown.flags |= SLUICE_NODE_RANDOM;
    units_.push_back({number});
    order_.push_back(number);
  }
  for (size_t number = 0; number < nodes.size(); ++number) {
    if (memory_[number].intersects(written)) nodes[number].shown.flags |= SLUICE_NODE_WRITTEN;
  }
}

Schedule::NodeSet Schedule::memory_of(std::span<const int64_t> values) const {
  NodeSet memory(nodes_.size());
  for (const int64_t value : values) memory |= memory_[value];
  return memory;
}

Schedule::Effects Schedule::effects_of(std::span<const int64_t> numbers) const {
  Effects effects(nodes_.size());
  for (const int64_t number : numbers) {
    const Node& node = nodes_[number];
    effects.nodes.set(number);
    for (const int64_t source : node.sources) effects.read.set(source);
    effects.touched |= memory_of(node.sources);
    if ((node.shown.flags & SLUICE_NODE_WRITES) != 0) effects.written |= memory_of(node.written());
    effects.draws = effects.draws || (node.shown.flags & SLUICE_NODE_RANDOM) != 0;
  }
  return effects;
}

/// A fused call makes only its results, each in new memory, and writes to nothing but running statistics.
bool Schedule::keeps_to_itself(const NodeSet& members, std::span<const int64_t> results) const {
  NodeSet written_by_others(nodes_.size());
  for (int64_t number = 0; number < std::ssize(nodes_); ++number) {
    const Node& node = nodes_[number];
    if (!members[number]) {
      if ((node.shown.flags & SLUICE_NODE_WRITES) != 0) written_by_others |= memory_of(node.written());
      continue;
    }
    const bool stays_inside = std::ranges::all_of(node.readers, [&](int64_t reader) { return members[reader]; });
    if (!stays_inside && std::ranges::count(results, number) == 0) return false;
    if (!memory_of(node.written_openly()).is_subset_of(members)) return false;
  }
  NodeSet shared = ~members;
  for (const int64_t result : results) {
    if (memory_[result].intersects(shared & written_by_others)) return false;
    shared |= memory_[result];
  }
  return true;
}

std::vector<std::vector<int64_t>> Schedule::units_split_by(const NodeSet& wanted) const {
  std::vector<std::vector<int64_t>> units;
  for (const std::vector<int64_t>& unit : units_) {
    if (std::ranges::all_of(unit, [&](int64_t number) { return wanted[number] == wanted[unit[0]]; })) {
      units.push_back(unit);
    } else {
      for (const int64_t number : unit) units.push_back({number});
    }
  }
  return units;
}

bool Schedule::gather(std::span<const int64_t> members, std::span<const int64_t> results) {
  const NodeSet wanted = effects_of(members).nodes;
  if (!keeps_to_itself(wanted, results)) return false;

  // Any other node among the members goes before them, unless it must follow one of them or one that does.
  std::vector<std::vector<int64_t>> before;
  std::vector<std::vector<int64_t>> after;
  std::vector<int64_t> gathered;
  Effects of_gathered(nodes_.size());
  Effects of_after(nodes_.size());
  for (const std::vector<int64_t>& unit : units_split_by(wanted)) {
    const bool is_inside = wanted[unit[0]];
    if (!is_inside && (gathered.empty() || gathered.size() == members.size())) {
      (gathered.empty() ? before : after).push_back(unit);
      continue;
    }
    const Effects effects = effects_of(unit);
    if (is_inside) {
      if (effects.must_follow(of_after)) return false;
      gathered.insert(gathered.end(), unit.begin(), unit.end());
      of_gathered.add(effects);
    } else if (effects.must_follow(of_gathered) || effects.must_follow(of_after)) {
      after.push_back(unit);
      of_after.add(effects);
    } else {
      before.push_back(unit);
    }
  }
  units_ = std::move(before);
  units_.push_back(std::move(gathered));
  std::ranges::move(after, std::back_inserter(units_));
  order_.clear();
  for (const std::vector<int64_t>& unit : units_) order_.insert(order_.end(), unit.begin(), unit.end());
  return true;
}

}  // namespace sluice
