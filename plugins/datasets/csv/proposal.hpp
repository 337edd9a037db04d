// How `sluice audit` recognizes a table of values.
#pragma once

#include <string>

namespace csv {

/// See sluice_plugin.propose.
std::string propose(std::string_view request);

}  // namespace csv
