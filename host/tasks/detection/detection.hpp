// Boxes around objects, each with a class. plugin_api/sluice/boxes.h has the contract.
#pragma once

#include "tasks/task.hpp"

namespace sluice {

const Task& detection_task();

}  // namespace sluice
