// Labels of [samples, classes] in which a 1 marks each sample's class, as Keras writes them.
#pragma once

#include <sluice/data.hpp>

#include "array.hpp"
#include "labels/no_label.hpp"

namespace h5 {

/// If the option "one_hot" says so, or is unset and every row is so, gives `dataset` its classes and returns true.
bool read_one_hot(sluice::Dataset& dataset, const sluice::Context& context, const Array& array);

/// Whether `array` has a one-hot row for each position, as in [samples, height, width, classes].
bool has_one_hot_positions(const sluice::Context& context, const Array& array);

/// The class that `row` marks, or SLUICE_NO_LABEL if it stands for none; nothing if it is not one-hot.
std::optional<int64_t> hot_class(std::span<const double> row, const sluice::IgnoredLabels& ignored, bool is_predicting);

/// The names of one-hot classes: the option "classes", or their numbers.
std::vector<std::string> hot_class_names(const sluice::Context& context, const Array& array);

inline constexpr const char* one_hot_fix =
    R"(correct it, or name what means "no label" in "ignore_label" ("" for zeros))";

}  // namespace h5
