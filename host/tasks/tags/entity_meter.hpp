// Figures over whole entities, as seqeval's, and the accuracy over words.
#pragma once

#include "tasks/figures.hpp"
#include "tasks/labelling.hpp"

namespace sluice {

std::vector<FigureName> entity_figures(const Labelling& labelling);

/// It takes the predicted tags and the given ones, each [sentences, words]. Words without a tag are passed over.
std::unique_ptr<Meter> make_entity_meter(const Labelling& labelling);

}  // namespace sluice
