// Several labels for a sample: any number of the classes may apply.
#pragma once

#include "tasks/task.hpp"

namespace sluice {

const Task& multi_label_task();

}  // namespace sluice
