#include "report/listing.hpp"

#include "analysis/recorded_columns.hpp"
#include "analysis/scores.hpp"
#include "analysis/suspects.hpp"
#include "data/plan.hpp"
#include "tasks/task.hpp"

namespace sluice {

Listings unranked_listings(const std::shared_ptr<const RunReader>& run) {
  Listings all;
  for (const auto& [name, split] : run->catalog().splits) {
    Listing listing{.run = run, .request = {.split = name}};
    listing.ranking.suspects.reserve(split.size());
    for (const int64_t index : members_of(split)) listing.ranking.suspects.push_back({.index = index});
    listing.ranking.show_classes(run->catalog().labels);
    all["samples/" + name] = std::make_shared<const Listing>(std::move(listing));
  }
  return all;
}

Listings ranked_listings(const std::shared_ptr<const RunReader>& run, const std::vector<PluginChoice>& rankers) {
  const int64_t edit_entries = EditLog(run->folder()).count();
  Listings all;
  for (const auto& [name, split] : run->catalog().splits) {
    for (const bool of_instances : {false, true}) {
      const RankingRequest request{.of_instances = of_instances, .split = name};
      const Task& task = run->catalog().labels.task();
      if (of_instances &&
          (!task.has_instances() || !task.parts().have_cards || run->rows().layout(table_of(request)).rows == 0))
        continue;
      Ranking ranking = find_suspects(*run, request);
      add_rankers(ranking, *run, request, rankers);
      all[table_of(request)] =
          std::make_shared<const Listing>(Listing{run, request, std::move(ranking), true, edit_entries});
    }
  }
  return all;
}

}  // namespace sluice
