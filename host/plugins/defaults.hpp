#pragma once

#include "plugins/seams.hpp"

namespace sluice {

/// What each seam does when no optimization holds it. `run` must outlive the tables.
SeamTables default_seams(sluice_run& run, const sluice_forward_seam& forward);
sluice_flush_seam default_flush();

}  // namespace sluice
