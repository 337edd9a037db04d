// A graph, its fusions, and the one engine that replays it.
#pragma once

#include "graph/schedule.hpp"

struct sluice_graph {
 public:
  void add(const sluice_node& given);
  const std::deque<sluice::Node>& nodes() const { return nodes_; }
  /// Takes `given.self`.
  bool fuse(const sluice_fusion& given);
  /// Puts it through the seam, unless it has been.
  void rewrite(uint32_t pass_flags);
  bool has_fusions() const { return !fusions_.empty(); }
  void run(std::span<sluice_tensor* const> inputs, const sluice_pass& pass);

 private:
  struct Fused {
    sluice_fusion table;  ///< only `self` and the functions stay valid
    std::shared_ptr<void> owner;
    const sluice_operator_info* op = nullptr;
    std::vector<int64_t> members;
    std::vector<int64_t> results;
    sluice::OwnArguments arguments;
    bool has_gradients = false;
  };
  /// One for each place in the order.
  struct Step {
    int64_t node;
    std::vector<const Fused*> fusions;  ///< those that begin here, the widest first
    std::vector<int64_t> last_uses;
  };
  class Replay;

  void check_fusion(const Fused& fused) const;
  void undo_fusions_cut_by(const std::vector<int64_t>& members);
  void plan_steps();

  std::deque<sluice::Node> nodes_;
  std::optional<sluice::Schedule> schedule_;  ///< only while it is being rewritten
  std::list<Fused> fusions_;
  std::vector<Step> steps_;
  bool is_rewritten_ = false;
};

namespace sluice {

/// Null stands for the default, under which nothing is recorded or rewritten.
void bind_graphs(const sluice_graph_seam* seam);
bool graphs_are_rewritten();
void note_unfused(const sluice_pass& pass, int32_t why);
sluice_graph_seam default_graph_seam();

const sluice_graphs& graph_table();

}  // namespace sluice
