// Notices when the file that defines a run's model has been replaced.
#pragma once

#include "plugins/choice.hpp"
#include "run/attempts.hpp"

namespace sluice {

/// Of the files that the model's options name. 0 if they name none.
uint64_t hash_of_model(const PluginChoice& model);
/// Another file may compute something else with the same weights, or be the same module exported again. Only the user
/// can tell.
void require_same_model(const PluginChoice& model, const Attempt& last);

}  // namespace sluice
