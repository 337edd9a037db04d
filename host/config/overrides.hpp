// What --set, --enable and --disable do to a config before it is checked.
#pragma once

#include "config/config.hpp"

namespace sluice {

/// Applies KEY.PATH=VALUE. A list is entered by position, or by a plugin's name.
void apply_set(Json& given, const std::string& assignment, Origin& origin);

/// Replaces "all" in the list of optimizations with the plugins that it stands for.
void expand_all(Json& given, const Registry& registry, std::set<std::string>& implied);

/// Applies --enable or --disable.
void switch_optimizations(Json& given, const Override& change, const Registry& registry,
                          std::set<std::string>& implied);

}  // namespace sluice
