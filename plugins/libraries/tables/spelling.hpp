#pragma once

#include "labels/spellings.hpp"

namespace tables {
using sluice::composed;
}  // namespace tables
