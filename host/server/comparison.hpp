// How each sample of one run does in another. Samples are matched by their ids.
#pragma once

#include "report/run_view.hpp"

namespace sluice {

class RunComparison {
 public:
  /// It borrows from both views, until one of them next catches up.
  RunComparison(RunView& own, RunView& other, const std::string& split);

  /// The sample's last loss in this run, less that in the other. NaN unless both have one.
  double change(int64_t index) const;
  /// The Comparison of data.d.ts.
  Json describe() const;

 private:
  int64_t other_slot(int64_t index) const;

  const SplitCatalog& split_;
  const Histories& ours_;
  const Histories& theirs_;
  int our_loss_;
  int their_loss_;
  bool has_same_ids_ = false;
  std::vector<int64_t> their_indices_;  ///< otherwise; -1 for a sample that they lack
};

}  // namespace sluice
