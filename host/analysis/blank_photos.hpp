#pragma once

#include "run/reader.hpp"

namespace sluice {

/// A blank photo belongs to no class, so its label is not mistaken for another. Takes the flag and the suggestion from
/// those that the run has read.
void pass_over_blank_photos(Ranking& ranking, const RunReader& run, const std::string& split);

}  // namespace sluice
