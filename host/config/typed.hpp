// Where JSON ends.
#pragma once

#include "config/options.hpp"
#include "config/settings.hpp"
#include "plugins/registry.hpp"

namespace sluice {

/// `resolved` has every key, and has been checked. `implied` are the optimizations that only "all" asked for.
Settings typed_settings(const Json& resolved, const Origin& origin, const Registry& registry,
                        const std::set<std::string>& implied);

PluginChoice typed_choice(const Json& entry, const std::string& key, const Origin& origin, const Registry& registry);

}  // namespace sluice
