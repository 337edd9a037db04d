// Numbers as labels.
#pragma once

#include "tasks/task.hpp"

namespace sluice {

const Task& regression_task();

}  // namespace sluice
