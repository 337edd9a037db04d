// The run's optimizations, and the table that each seam ends up with.
#pragma once

#include <list>

#include "plugins/instance.hpp"
#include "plugins/optimization_report.hpp"

namespace sluice {

struct SeamTables {
  sluice_stage_seam worker;
  sluice_codec_seam codec;
  sluice_loader_seam loader;
  sluice_stage_seam transfer;
  sluice_forward_seam forward;
  sluice_graph_seam graph;
  sluice_operator_seam operators;
  sluice_optimizer_seam optimizer;
  sluice_readback_seam readback;
  sluice_enqueue_seam enqueue;
  sluice_flush_seam flush;
  sluice_constants_seam constants;
  sluice_memory_seam memory;
  sluice_threads_seam threads;
};

class Seams : public SeamTables {
 public:
  /// Creates the optimizations and binds them over `defaults`. An implied one whose seam a named one holds gives way.
  Seams(const std::vector<PluginChoice>& optimizations, const sluice_run& run, const SeamTables& defaults);
  Seams(const Seams&) = delete;
  Seams& operator=(const Seams&) = delete;
  ~Seams();

  /// Without those that gave way.
  const std::list<Instance>& instances() const { return instances_; }
  /// With the counts so far.
  std::vector<OptimizationReport> reports() const;
  /// Each seam's name, to its holders from the outside in.
  std::vector<std::pair<std::string, std::string>> holders() const;

 private:
  struct Seam {
    std::string name;
    void* table;
    size_t size;
    size_t first_size;
  };
  struct Account {
    std::string plugin;
    std::string inactive_because;
    /// By the reason for passing calls on, or none for those taken. The plugin holds pointers to the counts.
    std::map<std::optional<std::string>, int64_t> counts;
  };
  struct Claim {
    std::string plugin;
    const Seam* seam;
    std::vector<uintptr_t> table;
    const void** next;  ///< null for an owner
    int32_t order;
  };
  class Binder;

  void add(const PluginChoice& choice, const sluice_run& run);
  void bind(const Seam& seam);

  std::vector<Seam> seams_;
  std::list<Account> accounts_;
  std::list<Instance> instances_;
  std::vector<Claim> claims_;
  std::list<std::vector<uintptr_t>> inner_tables_;
};

}  // namespace sluice
