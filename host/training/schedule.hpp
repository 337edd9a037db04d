// The learning rate of each step.
#pragma once

#include "config/settings.hpp"
#include "run/position.hpp"

namespace sluice {

/// Takes note that the run now has `steps` in all. The schedule goes on from where it was, and is spread over the steps
/// that are left. Only another number of epochs moves it, by stretching it.
void replan(const Settings& settings, Position& at, int64_t steps);

/// For parameters whose rate without a schedule would be `lr`.
double learning_rate(const ScheduleSettings& schedule, const Position& at, double lr);

}  // namespace sluice
