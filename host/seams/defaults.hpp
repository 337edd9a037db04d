#pragma once

#include "seams/seams.hpp"

namespace sluice {

/// What each seam does when no optimization holds it. `run` must outlive the tables.
SeamTables default_seams(sluice_run& run, const sluice_forward_seam& forward);

}  // namespace sluice
