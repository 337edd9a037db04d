// The figures of a run that was recorded. They come from its rows, since only those have every rank's samples.
#pragma once

#include "run/position.hpp"
#include "tables/rows.hpp"
#include "tasks/labelling.hpp"

namespace sluice {

struct RecordedFigures {
  /// By epoch and step.
  std::map<std::pair<int64_t, int64_t>, Measured> validations;
  /// With each epoch's training loss and its last validation.
  Position position;
};

RecordedFigures figures_in(const Rows& rows, const Labelling& labelling);

}  // namespace sluice
