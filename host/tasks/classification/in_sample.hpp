// Judges each label by the model's own probabilities, for a run without embeddings. The model has seen the labels, so a
// likelihood would mislead, and their noise is estimated from anchor points instead.
#pragma once

#include "tasks/classification/history.hpp"
#include "tasks/classification/verdicts.hpp"

namespace sluice {

/// Some sample must have a history.
Verdicts judge_in_sample(const Evidence& evidence, const ClassHistories& histories);

}  // namespace sluice
