#pragma once

#include "run/reader.hpp"

namespace sluice {

/// The result borrows from `run`.
Evidence evidence_for(const RunReader& run, const RankingRequest& request);

/// Ranks one split's samples as its task does. What the user has discarded or kept needs no more review, and so loses
/// its flag. The result borrows from `run`.
Ranking find_suspects(const RunReader& run, const RankingRequest& request);

}  // namespace sluice
