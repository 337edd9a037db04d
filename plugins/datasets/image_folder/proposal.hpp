// How `sluice audit` recognizes class folders.
#pragma once

#include <string>

namespace image_folder {

/// See sluice_plugin.propose.
std::string propose(std::string_view request);

}  // namespace image_folder
