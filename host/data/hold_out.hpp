#pragma once

#include "config/settings.hpp"
#include "data/source.hpp"

namespace sluice {

/// Moves a part of the training set into a new split, "val". The source need not have been fitted.
void hold_out(Catalog& catalog, const DataSettings& settings, const Source& source, const sluice_run& run);

}  // namespace sluice
