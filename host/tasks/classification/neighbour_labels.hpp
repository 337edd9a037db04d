// What the labels of a sample's nearest neighbours say.
#pragma once

#include <optional>

#include "tasks/classification/labelled_points.hpp"
#include "tasks/classification/shares.hpp"

namespace sluice {

/// [rows, classes]: each class's share among the neighbours of up to `count` rows. In a large set only a part votes.
Tensor neighbours_vote(const LabelledPoints& all, int64_t first, int64_t count);

/// The share of wrong labels, going by how often samples that are nearly the same have different ones. It needs no
/// model, and so also sees mistakes that a model would make as well. `asked` says of each row whether it counts.
/// Nothing if they are too few.
std::optional<ErrorRate> error_rate_among_twins(const LabelledPoints& all, const std::vector<bool>& asked);

}  // namespace sluice
