#pragma once

#include "files/json.hpp"

namespace sluice {

/// The whole page, with the Start of data.d.ts in it.
std::string page_with(const Json& start);

}  // namespace sluice
