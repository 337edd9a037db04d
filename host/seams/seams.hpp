// The run's optimizations, and the table that each seam ends up with.
#pragma once

#include <list>

#include "config/config.hpp"
#include "loading/instance.hpp"

namespace sluice {

struct SeamTables {
  sluice_stage_seam worker;
  sluice_codec_seam codec;
  sluice_loader_seam loader;
  sluice_stage_seam transfer;
  sluice_forward_seam forward;
  sluice_operator_seam operators;
  sluice_optimizer_seam optimizer;
  sluice_readback_seam readback;
  sluice_enqueue_seam enqueue;
  sluice_flush_seam flush;
  sluice_constants_seam constants;
  sluice_memory_seam memory;
  sluice_threads_seam threads;
};

/// What became of one optimization in a run.
struct OptimizationReport {
  std::string name;
  std::string inactive_because;  ///< "" if its seams are bound
  bool counts_calls = false;
  int64_t taken = 0;
  std::map<std::string, int64_t> passed_on;  ///< by reason

  bool is_bound() const { return inactive_because.empty(); }
  int64_t total_passed_on() const;
  /// "active", or "inactive: why".
  std::string status_at_start() const;
  /// The same once steps have run, when one that took no call counts as inactive too.
  std::string status_in_use() const;
};

class Seams : public SeamTables {
 public:
  /// Creates the config's optimizations and binds them over `defaults`. One that only "all" asked for, and whose seam a
  /// named one holds, is taken out of the config.
  Seams(Config& config, const sluice_run& run, const SeamTables& defaults);
  Seams(const Seams&) = delete;
  Seams& operator=(const Seams&) = delete;
  ~Seams();

  const std::list<Instance>& instances() const { return instances_; }
  /// With the counts so far.
  std::vector<OptimizationReport> reports() const;
  /// Each seam's name, to its holders from the outside in.
  Json holders() const;
  Json status() const {
    Json all = Json::object();
    for (const OptimizationReport& report : reports()) all[report.name] = report.status_at_start();
    return all;
  }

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

  void add(const Plugin& plugin, const Json& options, const sluice_run& run, bool gives_way);
  void bind(const Seam& seam);

  std::vector<Seam> seams_;
  std::list<Account> accounts_;
  std::list<Instance> instances_;
  std::vector<Claim> claims_;
  std::list<std::vector<uintptr_t>> inner_tables_;
};

}  // namespace sluice
