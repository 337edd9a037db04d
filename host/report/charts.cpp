#include "report/charts.hpp"

#include <numeric>

#include "terminal/messages.hpp"

namespace sluice {
namespace {

/// Calls `visit` with the epoch, the step and then the named columns of each row.
template <size_t N>
void each_row(const Rows& store, const std::string& table, const std::array<const char*, N>& names, const auto& visit) {
  const std::vector<std::string> wanted(names.begin(), names.end());
  if (!store.has_columns(table, wanted)) return;
  const auto visit_all = [&](const Table& rows) {
    const auto [epoch, step] = std::pair(rows.at("epoch").values<int64_t>(), rows.at("step").values<int64_t>());
    std::array<const Column*, N> columns{};
    std::ranges::transform(names, columns.begin(), [&](const char* name) { return &rows.at(name); });
    for (int64_t i = 0; i < rows.rows; ++i)
      std::apply([&](auto... column) { visit(epoch[i], step[i], column->number(i)...); }, columns);
  };
  store.scan(table, wanted, visit_all);
}

Json as_curve(const std::map<int64_t, std::pair<int64_t, Mean>>& stretches) {
  Json curve = Json::array();
  for (const auto& [key, stretch] : stretches) curve.push_back({stretch.first + 1, stretch.second.value()});
  return curve;
}

}  // namespace

Json rounded(double value) { return std::isfinite(value) ? Json::parse(significant(value, 4)) : Json(); }

Json loss_curve(const Rows& store) {
  constexpr int64_t points = 200;
  const int64_t width = (store.layout("metrics/train").rows / points) + 1;
  std::map<int64_t, std::pair<int64_t, Mean>> stretches;
  each_row(store, "metrics/train", std::array{"loss"}, [&](int64_t /*epoch*/, int64_t step, double loss) {
    stretches[step / width].first = step;
    stretches[step / width].second.add(loss);
  });
  return as_curve(stretches);
}

Json metric_curves(const Rows& store) {
  constexpr int64_t points = 100;
  constexpr size_t most_curves = 400;
  const TableLayout layout = store.layout("metrics/train");
  std::vector<std::string> names;
  names.reserve(layout.columns.size());
  for (const ColumnType& column : layout.columns) names.push_back(column.name);
  std::erase_if(names,
                [](const auto& name) { return name == "epoch" || name == "step" || name == "loss" || name == "lr"; });
  const size_t total = names.size();
  names.resize(std::min(total, most_curves));
  const int64_t width = (layout.rows / points) + 1;
  std::vector<std::map<int64_t, std::pair<int64_t, Mean>>> stretches(names.size());
  const auto add = [&](const Table& rows) {
    const auto* step = rows.at("step").values<int64_t>();
    for (size_t c = 0; c < names.size(); ++c) {
      const Column& column = rows.at(names[c]);
      for (int64_t i = 0; i < rows.rows; ++i) {
        if (std::isnan(column.number(i))) continue;
        stretches[c][step[i] / width].first = step[i];
        stretches[c][step[i] / width].second.add(column.number(i));
      }
    }
  };
  if (!names.empty()) store.scan("metrics/train", names, add);
  Json curves = Json::array();
  for (size_t c = 0; c < names.size(); ++c) curves.push_back({{"name", names[c]}, {"points", as_curve(stretches[c])}});
  return {{"curves", curves}, {"total", total}};
}

Json accuracy_curve(const Rows& store) {
  std::map<int64_t, std::pair<int64_t, Mean>> epochs;
  each_row(store, "samples/train", std::array{"label", "prediction"},
           [&](int64_t epoch, int64_t step, double label, double prediction) {
             auto& [last_step, right] = epochs[epoch];
             last_step = step;
             if (!std::isnan(label)) right.add(label == prediction ? 1 : 0);
           });
  return as_curve(epochs);
}

Json confusion_matrix(const Rows& store, const Labelling& labelling) {
  constexpr size_t most_classes = 20;
  const std::string split = store.has_columns("samples/val", {"label", "prediction"}) ? "val" : "train";
  int64_t latest = -1;
  std::map<std::pair<int64_t, int64_t>, int64_t> counts;
  each_row(store, "samples/" + split, std::array{"label", "prediction"},
           [&](int64_t epoch, int64_t /*step*/, double label, double prediction) {
             if (std::isnan(label)) return;
             if (std::exchange(latest, epoch) != epoch) counts.clear();
             ++counts[{static_cast<int64_t>(label), static_cast<int64_t>(prediction)}];
           });
  if (counts.empty()) return nullptr;

  std::vector<int64_t> mistakes(labelling.classes.size());
  std::vector<int64_t> totals(labelling.classes.size());
  for (const auto& [pair, count] : counts) {
    totals.at(pair.first) += count;
    if (pair.first != pair.second) mistakes.at(pair.first) += count;
  }
  std::vector<int64_t> shown(mistakes.size());
  std::iota(shown.begin(), shown.end(), 0);
  std::ranges::stable_sort(shown, std::greater(), [&](int64_t c) { return mistakes[c]; });
  shown.resize(std::min(shown.size(), most_classes));
  std::ranges::sort(shown);
  Json rows = Json::array();
  for (const int64_t label : shown) {
    rows.push_back({{"total", totals[label]}, {"counts", Json::array()}});
    for (const int64_t prediction : shown) rows.back()["counts"].push_back(counts[{label, prediction}]);
  }
  return {{"split", split}, {"classes", shown}, {"rows", rows}};
}

Json data_map(const Ranking& ranking) {
  constexpr size_t most_points = 30000;
  const Ranking::NumberOf* variability = ranking.column("variability");
  const Ranking::NumberOf* confidence = ranking.column("confidence");
  Json points = Json::array();
  if (variability == nullptr || confidence == nullptr) return points;
  const size_t stride = (ranking.suspects.size() + most_points - 1) / most_points;
  for (size_t i = 0; i < ranking.suspects.size(); i += stride) {
    const Suspect& suspect = ranking.suspects[i];
    if (std::isnan((*confidence)(suspect))) continue;
    points.push_back({std::lround(1000 * (*variability)(suspect)), std::lround(1000 * (*confidence)(suspect)),
                      suspect.label, suspect.flagged ? 1 : 0});
  }
  return points;
}

Trails::Trails(const Rows& store, const std::string& table, const std::vector<Suspect>& suspects,
               std::vector<std::string> columns)
    : columns_(std::move(columns)) {
  if (suspects.empty() || columns_.empty()) return;
  int64_t epochs = 1;
  store.scan("metrics/train", {"epoch"},
             [&](const Table& rows) { epochs = rows.at("epoch").values<int64_t>()[rows.rows - 1] + 1; });
  points_ = std::min<int64_t>(epochs, 40);
  for (const Suspect& suspect : suspects) means_[{suspect.index, suspect.instance}].resize(points_ * columns_.size());
  const bool has_instances = table.starts_with("instances/");
  std::vector<std::string> wanted = columns_;
  wanted.insert(wanted.end(), {"index", "instance"});
  store.scan(table, wanted, [&](const Table& rows) {
    const auto [index, epoch] = std::pair(rows.at("index").values<int64_t>(), rows.at("epoch").values<int64_t>());
    const int64_t* instance = has_instances ? rows.at("instance").values<int64_t>() : nullptr;
    for (int64_t i = 0; i < rows.rows; ++i) {
      const auto found = means_.find({index[i], has_instances ? std::optional(instance[i]) : std::nullopt});
      const int64_t point = std::min(epoch[i] * points_ / epochs, points_ - 1);
      for (size_t c = 0; found != means_.end() && c < columns_.size(); ++c)
        found->second[(c * points_) + point].add(rows.at(columns_[c]).number(i));
    }
  });
}

Json Trails::of(const Suspect& suspect, const std::string& column) const {
  Json trail = Json::array();
  const auto named = std::ranges::find(columns_, column);
  if (named == columns_.end()) return trail;
  const std::span all(means_.at({suspect.index, suspect.instance}));
  for (const Mean& mean : all.subspan((named - columns_.begin()) * points_, points_)) {
    if (mean.count > 0) trail.push_back(mean.value());
  }
  return trail;
}

}  // namespace sluice
