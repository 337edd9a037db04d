// Any column that a signal has recorded, as a score.
#pragma once

#include "run/reader.hpp"

namespace sluice {

/// Such as "samples/train".
std::string table_of(const RankingRequest& request);

/// The columns that signals have recorded with one number in each row.
std::vector<std::string> single_number_columns(const TableLayout& layout);
std::vector<std::string> recorded_columns(const RunReader& run, const RankingRequest& request);

/// Adds to the ranking's columns each of `names` that it lacks, as the mean over a suspect's rows since its label last
/// changed.
void add_recorded_columns(Ranking& ranking, const RunReader& run, const RankingRequest& request,
                          std::vector<std::string> names);

/// Like find_suspects, but `request.score` may also be a recorded column. That has its highest mean first, and any
/// score its lowest value with `lowest_first`.
Ranking rank_by_score(const RunReader& run, const RankingRequest& request, bool lowest_first);

}  // namespace sluice
