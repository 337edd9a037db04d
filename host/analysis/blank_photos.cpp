#include "analysis/blank_photos.hpp"

#include "run/summary.hpp"

namespace sluice {

void pass_over_blank_photos(Ranking& ranking, const RunReader& run, const std::string& split) {
  if (run.catalog().labels.task().has_instances()) return;
  std::set<int64_t> blank = blank_photos_in(run.summary())[split];
  if (blank.empty()) return;
  for (const auto& [index, step] : run.changes_in_data(split)) blank.erase(index);
  for (Suspect& suspect : ranking.suspects) {
    if (!blank.contains(suspect.index)) continue;
    suspect.flagged = false;
    suspect.suggested = -1;
  }
  ranking.suggestion = [blank, usual = ranking.suggestion](const Suspect& suspect) {
    return blank.contains(suspect.index) ? Ranking::Cell(std::nan("")) : usual(suspect);
  };
}

}  // namespace sluice
