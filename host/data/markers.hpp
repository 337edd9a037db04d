#pragma once

#include "data/source.hpp"

namespace sluice {

/// Refuses a class that looks as if it stood for "no label", such as -1 beside 0, 1 and 2, unless the dataset's options
/// name it as a real one.
void refuse_marker_classes(const PluginChoice& choice, const Source& source, const Labelling& labelling);

}  // namespace sluice
