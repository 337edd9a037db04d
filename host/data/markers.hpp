#pragma once

#include "data/source.hpp"

namespace sluice {

/// Warns of a class that looks as if it stood for "no label", such as -1 beside 0, 1 and 2.
void warn_of_marker_classes(const Source& source, const Labelling& labelling);

}  // namespace sluice
