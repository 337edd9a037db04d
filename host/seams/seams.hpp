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

class Seams : public SeamTables {
 public:
  /// Creates the config's optimizations and binds them over `defaults`. One that only "all" asked for, and whose seam a
  /// named one holds, is taken out of the config.
  Seams(Config& config, const sluice_run& run, const SeamTables& defaults);
  Seams(const Seams&) = delete;
  Seams& operator=(const Seams&) = delete;
  ~Seams();

  const std::list<Instance>& instances() const { return instances_; }
  /// Each optimization's name, to "active" or "inactive: why".
  const Json& status() const { return status_; }
  /// Each seam's name, to its holders from the outside in.
  Json holders() const;

 private:
  struct Seam {
    std::string name;
    void* table;
    size_t size;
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
  std::list<Instance> instances_;
  std::vector<Claim> claims_;
  std::list<std::vector<uintptr_t>> inner_tables_;
  Json status_ = Json::object();
};

}  // namespace sluice
