#include "training/position.hpp"

namespace sluice {

Monitor::Monitor(const Config& config)
    : metric_(config["monitor"]), keeps_best_(config["keep_best"] == true || !config["early_stopping"].is_null()) {
  if (config["early_stopping"].is_null()) return;
  patience_ = config["early_stopping"]["patience"];
  min_delta_ = config["early_stopping"]["min_delta"];
}

double Monitor::cost(const Json& epoch) const {
  if (!epoch.contains(metric_))
    throw BadInput("monitor: this run does not measure ", metric_, "; monitor a loss instead");
  const double value = epoch[metric_].is_number() ? epoch[metric_].get<double>() : NAN;
  return std::isnan(value) ? INFINITY : metric_ == "val.accuracy" ? -value : value;
}

bool Monitor::is_new_best(const Position& position) const {
  return cost(position.history.back()) <
         (position.best_epoch < 0 ? INFINITY : cost(position.history[position.best_epoch]));
}

bool Monitor::has_lost_patience(const Position& position) const {
  if (patience_ == INT64_MAX) return false;
  double best = INFINITY;
  int64_t waited = 0;
  for (const Json& epoch : position.history) {
    const bool improved = cost(epoch) < best - min_delta_;
    if (improved) best = cost(epoch);
    waited = improved ? 0 : waited + 1;
  }
  return waited >= patience_;
}

}  // namespace sluice
