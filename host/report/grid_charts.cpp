#include "report/grid_charts.hpp"

#include "report/numbers.hpp"

namespace sluice {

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

}  // namespace sluice
