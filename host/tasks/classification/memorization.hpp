// Which epochs tell of wrong labels. A model that has learnt them by heart agrees with all of them.
#pragma once

#include <cstdint>
#include <map>

namespace sluice {

/// Goes by how many labels the model firmly disagrees with in each epoch: that number falls as it memorizes.
class Memorization {
 public:
  struct Tally {
    int64_t first_step = 0;
    int64_t rows = 0;
    int64_t firm_disagreements = 0;

    /// `lead` is that of the strongest rival's probability over the label's.
    void add(int64_t step, float lead);
  };

  /// For rows that were not trained on. Every epoch counts in full.
  Memorization() = default;
  /// By epoch.
  explicit Memorization(const std::map<int64_t, Tally>& tallies);

  /// Above 0, and up to 1.
  float weight_of(int64_t epoch) const;
  /// How far it had gone by the last epoch, from 0 to 1.
  double extent() const { return extent_; }

 private:
  std::map<int64_t, float> weights_;
  double extent_ = 0;
};

}  // namespace sluice
