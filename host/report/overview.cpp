// What the page gets of a RunView, besides its cards. No chart's size grows with the run's.
#include "analysis/recorded_columns.hpp"
#include "report/numbers.hpp"
#include "report/run_view.hpp"
#include "run/command_log.hpp"
#include "run/giveaways.hpp"
#include "run/label_version.hpp"

namespace sluice {
namespace {

Json accuracy_by_epoch(const Histories& histories) {
  Json points = Json::array();
  for (const auto& [number, epoch] : histories.epochs()) {
    if (epoch.labelled > 0) points.push_back({epoch.last_step, rounded(epoch.right / epoch.labelled)});
  }
  return points;
}

/// Each sample's last label against its last prediction. Null without `classification`.
Json confusion_matrix(const Grid& grid) {
  constexpr size_t most_classes = 20;
  const size_t classes = grid.listing().run->catalog().labels.classes.size();
  std::vector<int64_t> mistakes(classes);
  std::vector<int64_t> totals(classes);
  std::unordered_map<size_t, int64_t> counts;
  for (const Suspect& suspect : grid.suspects()) {
    const int32_t label = grid.label_of(suspect);
    const int32_t prediction = grid.prediction_of(suspect);
    if (label < 0 || prediction < 0) continue;
    ++counts[(label * classes) + prediction];
    ++totals[label];
    mistakes[label] += label != prediction ? 1 : 0;
  }
  if (counts.empty()) return nullptr;
  std::vector<size_t> shown(classes);
  std::iota(shown.begin(), shown.end(), 0);
  std::ranges::stable_sort(shown, std::greater(), [&](size_t c) { return mistakes[c]; });
  shown.resize(std::min(shown.size(), most_classes));
  std::ranges::sort(shown);
  Json rows = Json::array();
  for (const size_t label : shown) {
    rows.push_back({{"total", totals[label]}, {"counts", Json::array()}});
    for (const size_t prediction : shown) rows.back()["counts"].push_back(counts[(label * classes) + prediction]);
  }
  return {{"split", grid.listing().request.split}, {"classes", shown}, {"rows", rows}};
}

/// [x, y, label, flagged] in two columns, for an even share of the samples.
Json scatter(const Grid& grid, const std::string& x, const std::string& y) {
  constexpr size_t most_points = 15000;
  const auto [across, up] = std::pair(grid.column(x), grid.column(y));
  const std::vector<Suspect>& all = grid.suspects();
  Json points = Json::array();
  for (size_t i = 0; i < all.size(); i += (all.size() + most_points - 1) / most_points) {
    if (std::isfinite(across(all[i]) + up(all[i])))
      points.push_back(
          {rounded(across(all[i])), rounded(up(all[i])), grid.label_of(all[i]), grid.is_flagged(all[i]) ? 1 : 0});
  }
  return points;
}

Json description_of(const Parts& parts) {
  Json issues = Json::object();
  for (const Parts::Issue& issue : parts.issues) issues[issue.name] = issue.badge;
  return {{"instances", parts.plural}, {"samples", parts.wholes}, {"are_judged", parts.are_judged}, {"issues", issues}};
}

}  // namespace

Json RunView::state() const {
  const CommandLog log(folder_);
  const std::vector<Outcome> outcomes = log.outcomes();
  Json commands = outcomes;
  for (int64_t entry = std::ssize(outcomes) + 1, last = log.count(entry - 1); entry <= last; ++entry)
    commands.push_back(
        {{"entry", entry}, {"command", log.read(entry).spelt()}, {"step", nullptr}, {"is_waiting", is_live_}});
  return {{"is_live", is_live_},
          {"is_paused", is_live_ && is_paused_by(outcomes, run_->attempts().back().number)},
          {"is_recorded", run_->catalog().is_recorded},
          {"steps", curves().last_step() + 1},
          {"epoch", curves().last_epoch()},
          {"lr", rounded(curves().latest("lr"))},
          {"commands", commands},
          {"edits", edits_.recent()}};
}

std::vector<std::string> RunView::notes() {
  const Catalog& catalog = run_->catalog();
  previews();
  std::vector<std::string> all = stored_giveaways(folder_);
  for (std::string& giveaway : all) giveaway = text("Gives the label away: ", giveaway, '.');
  all.insert(all.end(), preview_notes_.begin(), preview_notes_.end());
  const bool has_rows = curves().last_step() >= 0;
  const Listing& training = *listing("samples/train");
  if (has_rows && !training.ranking.missing_signal.empty())
    all.push_back(text("To find wrong labels, record the signal \"", training.ranking.missing_signal, "\"."));
  if (!is_live_ && !training.ranking.no_verdict.empty())
    all.push_back(text("No verdict: ", training.ranking.no_verdict, '.'));
  if (training.ranking.is_of_outcomes && training.ranking.no_verdict.empty())
    all.push_back(text("These look like outcomes: ", Ranking::about_outcomes, '.'));
  if (const Json summary = run_->summary(); !is_live_ && summary.contains("val") && catalog.splits.contains("val")) {
    const LabelVersion now = label_version(edits_.of("val"), catalog.splits.at("val"), run_->changes_in_data("val"));
    if (now != validation_labels_in(summary)) {
      all.push_back(text("The validation set has been edited since its figures were measured, and now has ",
                         describe(now), ". For figures on those, run sluice predict, or train on."));
    }
  }
  if (has_rows && catalog.labels.task().label_entry(catalog.labels) == LabelEntry::number &&
      !rows_->has_columns("samples/train", {"prediction"}))
    all.emplace_back("To see each sample's prediction, record the signal \"regression\".");
  if (const size_t columns = single_number_columns(rows_->layout("samples/train")).size();
      columns > Histories::most_columns)
    all.push_back(text("For ", columns - Histories::most_columns, " more columns, use sluice suspects --score."));
  return all;
}

Json RunView::overview() {
  const Catalog& catalog = run_->catalog();
  const LabelEntry entry = catalog.labels.task().label_entry(catalog.labels);
  const Json summary = run_->summary();
  std::vector<std::string> metrics = curves().names();
  const size_t metric_count = metrics.size();
  metrics.resize(std::min(metric_count, Curves::most));
  std::vector<std::string> measured = digests_.validation.names();
  measured.resize(std::min(measured.size(), Curves::most));
  Json all{{"name", fs::canonical(folder_.path).filename()},
           {"config", run_->attempts().back().config},
           {"classes", catalog.labels.task().has_vocabulary() ? Json::array() : Json(catalog.labels.classes)},
           {"label_entry", std::array{"impossible", "one_class", "number", "text"}.at(static_cast<size_t>(entry))},
           {"task", catalog.labels.task().name()},
           {"parts", description_of(catalog.labels.task().parts())},
           {"summary", summary},
           {"state", state()},
           {"measured_on", summary.contains("val") ? describe(validation_labels_in(summary)) : ""},
           {"has_own_validation_set", catalog.has_own_validation_set()},
           {"samples", catalog.train().size()},
           {"edit_entries", edits_.entries()},
           {"notes", notes()},
           {"curves", {{"train", curves().as_json(metrics)}, {"val", digests_.validation.as_json(measured)}}},
           {"curves_left_out", metric_count - metrics.size()},
           {"confusion", nullptr},
           {"lists", Json::array()}};
  for (const char* table : {"instances/train", "samples/train", "instances/val", "samples/val"}) {
    if (listings_.contains(table)) all["lists"].push_back(grid(*listing(table)).describe());
  }
  if (entry != LabelEntry::one_class) return all;
  all["curves"]["train"].push_back({{"name", "accuracy"}, {"points", accuracy_by_epoch(histories("samples/train"))}});
  for (const char* table : {"samples/val", "samples/train"}) {
    if (all["confusion"].is_null() && listings_.contains(table))
      all["confusion"] = confusion_matrix(grid(*listing(table)));
  }
  return all;
}

Json RunView::maps() {
  const Grid training = grid(*listing("samples/train"));
  const Ranking& ranking = training.listing().ranking;
  const bool has_data_map = ranking.column("variability") != nullptr && ranking.column("confidence") != nullptr;
  return {{"data", has_data_map ? scatter(training, "variability", "confidence") : Json::array()},
          {"embeddings", scatter(training, "map_x", "map_y")}};
}

}  // namespace sluice
