// Notices when the file that defines a run's model has been replaced.
#pragma once

#include "plugins/choice.hpp"
#include "run/attempts.hpp"

namespace sluice {

/// Of the files that the model's options name. 0 if they name none.
uint64_t hash_of_model(const PluginChoice& model);
/// Returns whether it does. It is no error, since exporting one model twice need not give the same bytes.
bool warn_if_model_differs(const PluginChoice& model, const Attempt& last);

}  // namespace sluice
