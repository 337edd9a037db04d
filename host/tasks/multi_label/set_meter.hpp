#pragma once

#include "tasks/figures.hpp"
#include "tasks/labelling.hpp"

namespace sluice {

/// As scikit-learn's: the share of samples with every class right, the macro and micro F1, and the macro AUC over the
/// classes that both apply and do not apply somewhere.
std::unique_ptr<Meter> make_set_meter(const Labelling& labelling);

}  // namespace sluice
