// One class for each sample, or one for each of its positions.
#pragma once

#include "tasks/task.hpp"

namespace sluice {

const Task& classification_task();

}  // namespace sluice
