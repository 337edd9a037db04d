#pragma once

#include <string>

namespace chats {

/// The answer to `sluice audit`, or "" if the data has no chats.
std::string propose(std::string_view json);

}  // namespace chats
