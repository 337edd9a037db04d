// How `sluice audit` recognizes a table of texts.
#pragma once

#include <string>

namespace texts {

/// See sluice_plugin.propose.
std::string propose(std::string_view request);

}  // namespace texts
