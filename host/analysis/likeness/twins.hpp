// From neighbours to each sample's likeliest twin, and to groups of copies.
#pragma once

#include "analysis/likeness/descriptions.hpp"

namespace sluice {

/// Sets each sample's `twin`, `score`, `flagged` and `outlier_score`, and gives copies the same `group`, which is one
/// of their places plus 1. A discarded sample is nobody's twin.
void match_twins(std::vector<Duplicates::Sample>& samples, Portrayal inputs, Portrayal embeddings);

}  // namespace sluice
