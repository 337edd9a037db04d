// Judges each label by what the other samples predict. Memorizing cannot spoil that.
#pragma once

#include "tasks/classification/predictions.hpp"
#include "tasks/classification/verdicts.hpp"

namespace sluice {

Verdicts judge_out_of_sample(const ClassPredictions& predictions, int64_t classes, int64_t samples);

}  // namespace sluice
