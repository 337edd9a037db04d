// The sampler plugin, and what it may ask about an epoch.
#pragma once

#include "data/data.hpp"

namespace sluice {

struct Loop;

class HostedSampler {
 public:
  HostedSampler(const PluginChoice& choice, const sluice_run& run, const Source& training);
  const Instance& instance() const { return instance_; }
  bool shuffles() const { return (table_.flags & SLUICE_SAMPLER_SHUFFLES) != 0; }
  /// Every rank calls it as an epoch begins, with the order that it would have had, and gets the leader's choice.
  std::vector<int64_t> choose(Loop& loop, const std::vector<int64_t>& order);

 private:
  struct Call;

  Instance instance_;
  sluice_sampler table_ = instance_.table<sluice_sampler>(&sluice_sampler::choose);
  std::unordered_map<int64_t, std::vector<int64_t>> classes_read_;
};

}  // namespace sluice
