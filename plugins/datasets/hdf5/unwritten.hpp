// Rows that the program which made a file never got to. The HDF5 library reads them as the array's fill value.
#pragma once

#include <sluice/data.hpp>

#include "array.hpp"

namespace h5 {

inline constexpr sluice::Option unwritten_option{
    "unwritten", SLUICE_VALUE_STRING, "null", "Rows that were never written are left out, or hold the fill value", 0,
    0,           "skip|fill"};

/// Under the option "unwritten", marks the samples that `array` lacks as unlabelled. Without it they are refused, since
/// a sparse array is stored in the same way, but in prediction they count as having no label.
/// `holds_inputs` also looks at the values, since a last chunk or an array without chunks does not tell.
void set_aside_unwritten_rows(sluice::Dataset& dataset, const sluice::Context& context, const Array& array,
                              bool holds_inputs);

}  // namespace h5
