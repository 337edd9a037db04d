#pragma once

#include "files/json.hpp"
#include "plugins/choice.hpp"
#include "plugins/registry.hpp"

namespace sluice {

/// Adds what the model suggests for its data to a config that has not been checked yet, where that leaves room for it.
/// The options that the model settles for itself, such as the revision that a name stands for, replace the config's.
void add_suggestions(Json& given, const PluginChoice& model, const Registry& registry);

}  // namespace sluice
