// Each sample's recorded rows, boiled down to a fixed size in one pass. docs/curation.md defines the scores.
#pragma once

#include <cmath>

#include "tasks/ranking.hpp"

namespace sluice {

struct Share {
  int32_t label = -1;
  float probability = 0;
};

/// The rows of `classification` since the sample's label last changed.
class ClassHistory {
 public:
  struct Row {
    Share own;
    std::array<Share, 2> rivals;
    bool is_right;
    float margin;
    float el2n;
  };
  /// The label comes first, then the rivals that got the most. Unused places have no label.
  using Shares = std::array<Share, 5>;

  void add(const Row& row);
  int32_t rows() const { return rows_; }
  bool empty() const { return rows_ == 0; }
  int32_t label() const { return sums_[0].label; }
  Shares mean_shares() const;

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
  Shares sums_;
  int32_t rows_ = 0;
  int32_t forgotten_ = 0;
  bool was_learnt_ = false;
  bool is_learnt_ = false;
  double margin_ = 0;
  double el2n_ = 0;
  double confidence_ = 0;
  double deviations_ = 0;
};

/// By position in the dataset. Empty if the run did not record `classification`.
std::vector<ClassHistory> read_class_histories(const Evidence& evidence);

}  // namespace sluice
