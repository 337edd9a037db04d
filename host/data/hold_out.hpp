#pragma once

#include "config/settings.hpp"
#include "data/exact_copies.hpp"

namespace sluice {

/// Opens the training set, moves a part of it into the split "val", and fits it on the rest. Exact copies stay on one
/// side.
std::unique_ptr<Source> open_and_hold_out(Catalog& catalog, const DataSettings& settings, const sluice_run& run,
                                          const JoinRanks& join);

}  // namespace sluice
