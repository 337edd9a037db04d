// Which classes get mistaken for which, estimated from anchor points: the samples that a model is surest of.
#pragma once

#include <map>
#include <vector>

#include "tasks/classification/top_probabilities.hpp"

namespace sluice {

inline ClassProbability likeliest(const TopProbabilities& top) {
  return std::ranges::max(top, {}, &ClassProbability::probability);
}
inline bool disagrees(const TopProbabilities& top) { return likeliest(top).label != top[0].label; }
/// By how much the strongest rival leads the label: from -1 to 1.
inline float lead_of_rival(const TopProbabilities& top) {
  return std::ranges::max(std::span(top).subspan(1), {}, &ClassProbability::probability).probability -
         top[0].probability;
}

/// Of each class, the `part` of the samples that are put in it most firmly, and at least a few. They are taken to be of
/// that class, whatever their labels say.
std::vector<const TopProbabilities*> surest_of_each_class(const std::vector<TopProbabilities>& predictions,
                                                          int64_t classes, double part);

class AnchorNoise {
 public:
  struct Verdict {
    double log_odds;            ///< that the label is wrong
    int32_t suggested;          ///< the likeliest other class, or -1
    double share_of_suggested;  ///< its probability, if the label is wrong
  };

  /// There must be a prediction.
  AnchorNoise(const std::vector<TopProbabilities>& predictions, int64_t classes);
  Verdict judge(const TopProbabilities& prediction) const;
  /// As sure as the model has reason to be.
  TopProbabilities calibrated(const TopProbabilities& prediction) const;
  /// How well the surest samples' labels agree with the model: 0 by chance, and 1 if all do.
  double agreement() const { return agreement_; }

 private:
  using Pair = std::pair<int32_t, int32_t>;
  struct Anchors;

  void separate_outstanding_pairs(const Anchors& anchors);
  void share_out_background(const Anchors& anchors, const std::vector<double>& frequencies);
  /// The chance that a sample of the class `truth` has the label `given`.
  double rate(int32_t truth, int32_t given) const;

  /// For the pairs that stand out. All others share one rate, which is far less noisy than their own counts.
  std::map<Pair, double> rates_;
  double background_ = 0;
  std::vector<double> background_into_;  ///< by given label; less than that rate for rare ones
  std::vector<double> kept_;             ///< rate(c, c)
  double power_ = 1;
  double agreement_ = 0;
};

}  // namespace sluice
