#pragma once

#include <string>

namespace yolo {

/// See sluice_plugin.propose.
std::string propose(std::string_view json);

}  // namespace yolo
