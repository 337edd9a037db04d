// What is predicted of each word's tag, without its own. docs/ranking.md has the method.
#pragma once

#include "tasks/classification/predictions.hpp"
#include "tasks/tags/word_evidence.hpp"

namespace sluice {

/// From the other words' embeddings and tags, and from what is predicted of the words beside it. Nothing if there are
/// too few embeddings.
std::optional<ClassPredictions> predict_words(const WordEvidence& evidence, const ClassHistories& histories);

}  // namespace sluice
