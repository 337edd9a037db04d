#pragma once

#include "config/settings.hpp"
#include "data/source.hpp"

namespace sluice {

/// Refuses a validation split whose files are all trained on, unless the config spells out one dataset for both.
void require_separate_splits(const DataSettings& settings, const Source& training, const Source& validation);

}  // namespace sluice
