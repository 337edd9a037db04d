#include "analysis/suspects.hpp"

#include "data/plan.hpp"

namespace sluice {

Ranking find_suspects(const RunReader& run, const RankingRequest& request) {
  const Catalog& catalog = run.catalog();
  if (!catalog.splits.contains(request.split))
    throw BadInput(run.folder().path, ": has no validation set; leave --split out, or train with one as data.val");
  const SplitCatalog& split = catalog.splits.at(request.split);
  const Curation& curation = run.curation(request.split);
  if (request.of_instances && !catalog.labels.task().has_instances())
    throw BadInput(run.folder().path, ": its data has no instances; leave --table out");

  Evidence evidence{.rows = run.rows(),
                    .labelling = catalog.labels,
                    .split = request.split,
                    .count = split.count,
                    .candidates = members_of(split)};
  std::erase_if(evidence.candidates, [&](int64_t index) {
    return std::ranges::binary_search(split.unlabelled, index) && !curation.labels.contains(index);
  });
  // Discarding one instance changes its sample's loss, but not that of the instances beside it.
  if (!request.of_instances) evidence.changed_at = curation.changed_at;
  Fingerprints fingerprints = run.fingerprints();
  for (const auto& [index, step] : fingerprints[catalog.dataset_of(request.split)].changed_at)
    evidence.changed_at[index] = std::max(evidence.changed_at[index], step);

  Ranking ranking = catalog.labels.task().rank(evidence, request);
  for (Suspect& suspect : ranking.suspects) {
    suspect.discarded = curation.discarded.contains(suspect.index) ||
                        (suspect.instance && curation.discarded_instances.contains({suspect.index, *suspect.instance}));
    suspect.flagged &= !suspect.discarded;
  }
  return ranking;
}

}  // namespace sluice
