// Each sample's recorded rows, boiled down to a fixed size in one pass. docs/curation.md defines the scores.
#pragma once

#include <cmath>

#include "tasks/classification/top_probabilities.hpp"
#include "tasks/ranking.hpp"

namespace sluice {

/// The rows of `classification` since the sample's label last changed.
class ClassHistory {
 public:
  struct Row {
    std::array<ClassProbability, 3> probabilities;  ///< the label's, then two rivals'
    bool is_right;
    float margin;
    float el2n;
  };

  /// The weight counts only for the probabilities.
  void add(const Row& row, float weight);
  int32_t rows() const { return rows_; }
  bool empty() const { return rows_ == 0; }
  int32_t label() const { return probabilities_.label(); }
  TopProbabilities mean_probabilities() const { return probabilities_.get(); }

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
  MeanProbabilities probabilities_;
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
  /// Likewise, or -1. An edit that has not been trained on does not change these, so a review leaves other scores
  /// alone.
  std::vector<int32_t> last_labels;
  /// On samples that the model had not trained on: in the training set's first epoch, or a validation set's last.
  double unseen_accuracy = 0;
  double memorized = 0;  ///< from 0 to 1
};

/// Without samples if the run did not record `classification`.
ClassHistories read_class_histories(const Evidence& evidence);

}  // namespace sluice
