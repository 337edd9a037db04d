// Instances with masks, from which a class is painted for each pixel. Class 0 is the background.
#pragma once

#include "tasks/task.hpp"

namespace sluice {

const Task& segmentation_task();

}  // namespace sluice
