#pragma once

#include "data/source.hpp"

namespace sluice {

/// A sample's label as the data has it, spelt as `relabel` takes it. Nothing if it has none.
std::optional<std::string> label_in_data(const Source& source, int64_t index, const Labelling& labelling);

}  // namespace sluice
