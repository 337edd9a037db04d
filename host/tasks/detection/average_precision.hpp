// Mean average precision, as the COCO benchmark defines it.
#pragma once

#include <memory>

#include "tasks/figures.hpp"

namespace sluice {

/// It takes what candidates_in gives, and the slot SLUICE_PHOTO_BOXES.
std::unique_ptr<Meter> make_precision_meter(int64_t classes);

}  // namespace sluice
