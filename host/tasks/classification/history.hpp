// Each sample's recorded rows, boiled down to a fixed size in one pass. docs/curation.md defines the scores.
#pragma once

#include <cmath>

#include "tasks/classification/shares.hpp"
#include "tasks/ranking.hpp"

namespace sluice {

/// The rows of `classification` since the sample's label last changed.
class ClassHistory {
 public:
  struct Row {
    std::array<Share, 3> shares;  ///< the label's, then two rivals'
    bool is_right;
    float margin;
    float el2n;
  };

  /// The weight counts only for the shares.
  void add(const Row& row, float weight);
  int32_t rows() const { return rows_; }
  bool empty() const { return rows_ == 0; }
  int32_t label() const { return shares_.label(); }
  Shares mean_shares() const { return shares_.get(); }

  double margin() const { return margin_ / rows_; }
  double confidence() const { return empty() ? NAN : confidence_; }
  double variability() const { return std::sqrt(deviations_ / rows_); }
  double el2n() const { return el2n_ / rows_; }
  /// Infinite for a sample that was never learnt.
  double forgetting() const {
    if (empty()) return NAN;
    return was_learnt_ ? forgotten_ : HUGE_VAL;
  }

 private:
  MeanShares shares_;
  int32_t rows_ = 0;
  int32_t forgotten_ = 0;
  bool was_learnt_ = false;
  bool is_learnt_ = false;
  double margin_ = 0;
  double el2n_ = 0;
  double confidence_ = 0;
  double deviations_ = 0;
};

struct ClassHistories {
  std::vector<ClassHistory> samples;  ///< by position in the dataset
  double memorized = 0;               ///< from 0 to 1
  double telling_rows = 0;            ///< the sum of the rows' weights
};

/// Without samples if the run did not record `classification`.
ClassHistories read_class_histories(const Evidence& evidence);

}  // namespace sluice
