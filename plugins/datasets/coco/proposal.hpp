#pragma once

#include <string>

namespace coco {

/// See sluice_plugin.propose.
std::string propose(std::string_view json);

}  // namespace coco
