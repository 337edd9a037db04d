// A tiny dataset and model, built into the host, so that any plugin can be tried with no other installed.
#pragma once

#include "plugins/library.hpp"

namespace sluice {

/// Takes the option "task", a SLUICE_ task code.
const Plugin& probe_dataset();
/// Suits any task, and uses the operators that optimizations most often take over.
const Plugin& probe_model();

}  // namespace sluice
