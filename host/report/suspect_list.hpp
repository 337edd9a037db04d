// A ranking as a list of cards to review.
#pragma once

#include "report/previews.hpp"

namespace sluice {

/// A SuspectList of data.d.ts: the most suspect, and those at both ends of each column. It adds the recorded columns to
/// `ranking`, and stops when its cards have about `most_bytes`.
Json suspect_list(const RunReader& run, const RankingRequest& request, Ranking& ranking, const Previews& previews,
                  size_t most_bytes);

}  // namespace sluice
