// Which rank this process is, as its launcher has told it.
#pragma once

#include "libtorch/collectives.hpp"

namespace sluice {

struct Placement : backend::Rendezvous {
  int local_rank = 0;
  int local_count = 1;  ///< ranks on this machine
  /// Whether it sees only those that are its own.
  bool has_own_gpus = false;
  bool has_own_cores = false;

  /// Reads torchrun's variables, Slurm's, or those of `--ranks`. Without any, this is the only rank.
  static Placement from_environment();
};

/// Names the file through which ranks that `--ranks` started find each other.
inline constexpr const char* rendezvous_variable = "SLUICE_RENDEZVOUS";

}  // namespace sluice
