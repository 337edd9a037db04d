#pragma once

#include <string>

namespace voc {

/// See sluice_plugin.propose.
std::string propose(std::string_view json);

}  // namespace voc
