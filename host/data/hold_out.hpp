#pragma once

#include "config/settings.hpp"
#include "data/source.hpp"

namespace sluice {

/// Moves a part of the training set into a new split, "val". The source need not have been fitted.
void hold_out(Catalog& catalog, const DataSettings::HoldOut& part, const Source& source);

}  // namespace sluice
