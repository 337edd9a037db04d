// How `sluice audit` recognizes tagged sentences.
#pragma once

#include <string>

namespace tags {

/// See sluice_plugin.propose.
std::string propose(std::string_view request);

}  // namespace tags
