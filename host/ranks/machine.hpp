// What this process may use of the machine, and what it has used.
#pragma once

#include "files/durable.hpp"

namespace sluice {

/// Those that this process may run on, hyper-threads included.
int allowed_processors();
/// Physical cores in the affinity mask, capped by any cgroup quota.
int usable_cores();
/// The tightest CPU quota on the way from `group` up to `root`, in cores; 0 if there is none. Reads cgroup v2 and v1.
double cgroup_quota(const fs::path& root, fs::path group);
int64_t peak_host_bytes();

}  // namespace sluice
