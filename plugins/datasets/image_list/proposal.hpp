// How `sluice audit` recognizes a list of photos.
#pragma once

#include <string>

namespace image_list {

/// See sluice_plugin.propose.
std::string propose(std::string_view request);

}  // namespace image_list
