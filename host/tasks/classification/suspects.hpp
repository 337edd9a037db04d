// Ranking samples by how likely their class is wrong.
#pragma once

#include "tasks/classification/predictions.hpp"

namespace sluice {

using PredictClasses = std::function<std::optional<ClassPredictions>(const Evidence&, const ClassHistories&)>;

/// Without the signal `classification`, it goes by loss.
Ranking rank_labels(const Evidence& evidence, const PredictClasses& predict = predict_from_embeddings);

}  // namespace sluice
