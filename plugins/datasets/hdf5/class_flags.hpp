// Labels of [samples, classes] with a 1 for each class that applies.
#pragma once

#include "targets.hpp"

namespace h5 {

/// Gives `dataset` its task and classes. A row with an ignored value has no label.
std::unique_ptr<Targets> read_class_flags(sluice::Dataset& dataset, const sluice::Context& context, Array array,
                                          size_t cache_bytes);

}  // namespace h5
