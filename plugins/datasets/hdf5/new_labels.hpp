#pragma once

#include <sluice/data.hpp>

#include "handle.hpp"

namespace h5 {

/// Writes the new labels into `array`, from which the discarded rows have gone, in the form in which it has its others.
/// `named_classes` is the option "classes".
void write_new_labels(hid_t array, const sluice::Dataset& dataset, const std::vector<std::string>& named_classes,
                      const sluice::Cleaning& cleaning);

}  // namespace h5
