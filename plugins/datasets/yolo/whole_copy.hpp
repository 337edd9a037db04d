// One copy of a YOLO dataset with all of its splits.
#pragma once

#include <sluice/data.hpp>

#include "description.hpp"

namespace yolo {

struct EditedSplit {
  Description description;
  std::string split;
  const sluice::Cleaning* cleaning;
  std::set<fs::path> discarded;            ///< photos
  std::map<fs::path, std::string> labels;  ///< the new contents of the label files that change
};

/// See sluice_dataset.write_splits.
void write_whole_copy(const std::vector<EditedSplit>& splits);

}  // namespace yolo
