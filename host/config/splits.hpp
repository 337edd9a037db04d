#pragma once

#include "config/settings.hpp"
#include "files/json.hpp"

namespace sluice {

/// Where data.train and data.val name one dataset that has the option "split", gives each its own split unless the
/// config sets that. `settings` are those of `given`. Returns whether it has changed anything.
bool choose_splits(Json& given, const DataSettings& settings);

}  // namespace sluice
