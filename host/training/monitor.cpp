#include "training/monitor.hpp"

#include "terminal/messages.hpp"

namespace sluice {
namespace {

void make_last_the_best(Position& at) {
  at.best_epoch = at.history.back().epoch;
  at.best_again.reset();
}

}  // namespace

Monitor::Monitor(const Config& config, const Labelling& labelling)
    : settings_(config.settings.monitor), place_(config.origin.place("monitor")) {
  std::map<std::string, bool> is_better_when_higher{{"train.loss", false}, {"val.loss", false}};
  for (const FigureName& figure : labelling.task().figure_names(labelling))
    is_better_when_higher[text("val.", figure.name)] = figure.is_better_when_higher;
  if (const auto known = is_better_when_higher.find(settings_.figure); known != is_better_when_higher.end()) {
    settings_.maximize = settings_.maximize.value_or(known->second);
    return;
  }
  const bool may_be_a_signals = settings_.maximize && settings_.figure.starts_with("val.") &&
                                !std::ranges::all_of(config.settings.signals, &PluginChoice::is_implied);
  if (may_be_a_signals || !settings_.keeps_best) return;
  std::vector<std::string> names;
  names.reserve(is_better_when_higher.size());
  for (const auto& [name, higher] : is_better_when_higher) names.push_back(name);
  throw BadInput(place_, ": this run does not measure ", settings_.figure, "; ", suggestion(settings_.figure, names),
                 " (for a figure that a signal records, set maximize too)");
}

double Monitor::cost(const EpochRecord& epoch) const {
  const double value = find_figure(epoch.figures, settings_.figure).value_or(NAN);
  if (std::isnan(value)) return INFINITY;
  return *settings_.maximize ? -value : value;
}

void Monitor::count_patience(const EpochRecord& epoch) {
  const bool has_improved = cost(epoch) < last_improvement_ - settings_.min_delta;
  if (has_improved) last_improvement_ = cost(epoch);
  waited_ = has_improved ? 0 : waited_ + 1;
}

bool Monitor::catch_up(Position& at) {
  if (!settings_.keeps_best) return false;
  bool is_new_best = false;
  if (at.contenders_end < at.epoch) {
    const bool has_last_weights =
        at.step == at.epoch_first_step && std::isfinite(cost(at.history.back())) && !best_is_outdated(at);
    at.first_contender = has_last_weights ? at.epoch - 1 : at.epoch;
    at.contenders_end = at.epoch;
    is_new_best = has_last_weights && (at.best_epoch < 0 || cost(at.history.back()) < cost(at.best()));
    if (at.first_contender > 0) {
      warn("the weights of earlier epochs were not kept, so the best is chosen from epoch ", at.first_contender + 1,
           " on", at.best_epoch >= 0 ? text(", and from epoch ", at.best_epoch + 1) : "");
    }
    if (is_new_best) make_last_the_best(at);
  }
  for (const EpochRecord& epoch : std::span(at.history).subspan(at.first_contender)) count_patience(epoch);
  return is_new_best;
}

bool Monitor::best_is_outdated(const Position& at) const {
  return settings_.keeps_best && settings_.figure.starts_with("val.") && at.best_epoch >= 0 &&
         at.best().validation_labels != at.history.back().validation_labels;
}

void Monitor::start_over(Position& at, EpochRecord best) {
  const auto figure = [&](const EpochRecord& epoch) {
    return fixed(find_figure(epoch.figures, settings_.figure).value_or(NAN), 4);
  };
  info("the validation labels have changed, so the best weights, of epoch ", best.epoch + 1,
       ", were measured again: ", settings_.figure, " is ", figure(best), " where it was ", figure(at.best()));
  at.best_again = std::move(best);
  at.first_contender = at.history.back().epoch;
  last_improvement_ = INFINITY;
  waited_ = 0;
}

bool Monitor::judge(Position& at) {
  if (!settings_.keeps_best) return false;
  const EpochRecord& epoch = at.history.back();
  if (!std::isfinite(cost(epoch)) && at.best_epoch < 0) {
    throw BadInput(place_, ": ", settings_.figure, " has no value after epoch ", epoch.epoch + 1,
                   ", so no epoch can be the best; switch keep_best and early_stopping off, or monitor another figure "
                   "in a new run");
  }
  count_patience(epoch);
  at.contenders_end = epoch.epoch + 1;
  if (at.best_epoch >= 0 && cost(epoch) >= cost(at.best())) return false;
  make_last_the_best(at);
  return true;
}

}  // namespace sluice
