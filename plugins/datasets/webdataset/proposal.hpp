// How `sluice audit` recognizes shards.
#pragma once

#include <string>

namespace webdataset {

/// See sluice_plugin.propose.
std::string propose(std::string_view request);

}  // namespace webdataset
