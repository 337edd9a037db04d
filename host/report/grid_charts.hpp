// The charts in which a selection filters the grid. Their size does not grow with the run's.
#pragma once

#include "report/grid.hpp"

namespace sluice {

/// Each sample's last label against its last prediction. Null without `classification`.
Json confusion_matrix(const Grid& grid);

/// [x, y, label, flagged] in two columns, for an even share of the samples.
Json scatter(const Grid& grid, const std::string& x, const std::string& y);

}  // namespace sluice
