// A class for each word of a sentence. See sluice/tags.h.
#pragma once

#include "tasks/task.hpp"

namespace sluice {

const Task& tags_task();

/// A sample's target with the edits applied. A discarded word has no tag.
std::vector<int64_t> edited_tags(const sluice_sample& sample, const Curation& curation);

}  // namespace sluice
