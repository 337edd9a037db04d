#include "report/charts.hpp"

#include <numeric>

#include "terminal/messages.hpp"

namespace sluice {
namespace {

struct Mean {
  double sum = 0;
  double count = 0;

  void add(double value) {
    if (std::isnan(value)) return;
    sum += value;
    ++count;
  }
  Json value() const { return rounded(sum / count); }
};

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

Json trails(const Rows& store, const std::vector<Suspect>& suspects, const std::string& column) {
  int64_t epochs = 1;
  store.scan("metrics/train", {"epoch"},
             [&](const Table& rows) { epochs = rows.at("epoch").values<int64_t>()[rows.rows - 1] + 1; });
  const int64_t points = std::min<int64_t>(epochs, 40);
  std::map<std::pair<int64_t, int64_t>, std::vector<Mean>> found;
  for (const Suspect& suspect : suspects) found[{suspect.index, suspect.instance.value_or(0)}].resize(points);
  const bool instances = !suspects.empty() && suspects[0].instance;
  const auto add = [&](const Table& rows) {
    const auto [index, epoch] = std::pair(rows.at("index").values<int64_t>(), rows.at("epoch").values<int64_t>());
    const int64_t* instance = instances ? rows.at("instance").values<int64_t>() : nullptr;
    const Column& values = rows.at(column);
    for (int64_t i = 0; i < rows.rows; ++i) {
      const auto trail = found.find({index[i], instances ? instance[i] : 0});
      if (trail != found.end()) trail->second[std::min(epoch[i] * points / epochs, points - 1)].add(values.number(i));
    }
  };
  if (!suspects.empty() && !column.empty())
    store.scan(instances ? "instances/train" : "samples/train", {"index", "instance", column}, add);

  Json all = Json::array();
  for (const Suspect& suspect : suspects) {
    all.push_back(Json::array());
    for (const Mean& mean : found[{suspect.index, suspect.instance.value_or(0)}]) {
      if (mean.count > 0) all.back().push_back(mean.value());
    }
  }
  return all;
}

}  // namespace sluice
