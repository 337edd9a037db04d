// A language model's task: each token of an answer, from the tokens before it.
#pragma once

#include "tasks/task.hpp"

namespace sluice {

const Task& chat_task();

}  // namespace sluice
