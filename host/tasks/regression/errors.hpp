#pragma once

#include "tasks/figures.hpp"
#include "tasks/labelling.hpp"

namespace sluice {

/// Gives the RMSE, the MAE and R².
std::unique_ptr<Meter> make_error_meter(const Labelling& labelling, Device device);

}  // namespace sluice
