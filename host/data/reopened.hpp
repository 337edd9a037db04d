#pragma once

#include "data/source.hpp"

namespace sluice {

/// The datasets of a finished or live run, opened again without their transforms.
struct ReopenedData {
  struct Dataset {
    std::unique_ptr<Source> source;
    std::vector<int64_t> changed;  ///< samples whose input is no longer what the run saw, ascending
    std::string change_note;       ///< says how it has changed since the run, or is ""
  };

  /// What the sources borrow from.
  std::shared_ptr<const void> owner;
  /// By Catalog::dataset_of. All of the run's or none, except that a recorded run may have only the training set.
  std::map<std::string, Dataset> datasets;
  /// Why any is missing, or "".
  std::string failure;
};

}  // namespace sluice
