#pragma once

#include "run/edit_log.hpp"

namespace sluice {

/// The edits that put the samples of one entry back as they were before it. Refuses if one has been edited since.
std::vector<Edit> edits_to_undo(const EditLog& log, int64_t entry, const Catalog& catalog);

}  // namespace sluice
