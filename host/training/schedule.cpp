#include "training/schedule.hpp"

#include <numbers>

namespace sluice {
namespace {

/// From 0 at the end of the warm-up to 1 at the end of the run.
double part_done(const ScheduleSettings& schedule, const Position& at) {
  const SchedulePlan& plan = at.plan;
  const int64_t first = std::max(plan.first_step, schedule.warmup_steps);
  const double of_the_rest =
      static_cast<double>(at.step - first) / static_cast<double>(std::max(plan.steps, at.step + 1) - first);
  return plan.done_before + ((1 - plan.done_before) * of_the_rest);
}

}  // namespace

void replan(const Settings& settings, Position& at, int64_t steps) {
  SchedulePlan& plan = at.plan;
  const double stretch = static_cast<double>(settings.epochs) / static_cast<double>(std::max<int64_t>(plan.epochs, 1));
  const bool keeps_pace =
      steps == plan.steps ? plan.epochs == settings.epochs
                          : plan.first_step == 0 && std::llround(static_cast<double>(plan.steps) * stretch) == steps;
  if (!keeps_pace && plan.steps > 0 && at.step > settings.schedule.warmup_steps) {
    const double done = at.step >= plan.steps ? 1 : part_done(settings.schedule, at);
    plan.done_before = std::min(done / stretch, 1.0);
    plan.first_step = at.step;
  }
  plan.steps = steps;
  plan.epochs = settings.epochs;
}

double learning_rate(const ScheduleSettings& schedule, const Position& at, double lr) {
  const int64_t drops = at.epoch / schedule.every_epochs;
  const double peak = lr * std::pow(schedule.gamma, drops);
  if (at.step < schedule.warmup_steps)
    return peak * static_cast<double>(at.step + 1) / static_cast<double>(schedule.warmup_steps);
  if (schedule.curve == ScheduleSettings::Curve::linear)
    return schedule.min_lr + ((peak - schedule.min_lr) * (1 - part_done(schedule, at)));
  if (schedule.curve != ScheduleSettings::Curve::cosine) return peak;
  return schedule.min_lr + ((peak - schedule.min_lr) * (1 + std::cos(std::numbers::pi * part_done(schedule, at))) / 2);
}

}  // namespace sluice
