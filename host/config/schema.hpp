#pragma once

#include "config/config.hpp"

namespace sluice {

/// The JSON Schema of a config, with the options of every plugin in `registry`.
Json config_schema(const Registry& registry);

/// The JSON Schema of one option.
Json option_schema(const Option& option);

}  // namespace sluice
