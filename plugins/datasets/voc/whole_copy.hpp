// One copy of a Pascal VOC dataset with all of its splits.
#pragma once

#include <functional>
#include <sluice/data.hpp>

#include "layout.hpp"

namespace voc {

struct EditedSplit {
  struct Sample {
    fs::path photo;
    fs::path file;  ///< may not exist
    bool is_discarded;
    std::function<void(const fs::path& copy)> write;  ///< empty if the file does not change
  };

  fs::path path;  ///< as the option has it
  Layout layout;
  fs::path list;  ///< or ""
  std::string encoding;
  const sluice::Cleaning* cleaning;
  std::vector<Sample> samples;
};

/// See sluice_dataset.write_splits.
void write_whole_copy(const std::vector<EditedSplit>& splits);

}  // namespace voc
