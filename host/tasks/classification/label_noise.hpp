// How likely each label is wrong, under an estimate of which classes get mistaken for which.
#pragma once

#include <map>
#include <vector>

#include "tasks/classification/shares.hpp"

namespace sluice {

/// Of each class, the `part` of the samples that are put in it most firmly, and at least a few. They are taken to be of
/// that class, whatever their labels say.
std::vector<const Shares*> surest_of_each_class(const std::vector<Shares>& opinions, int64_t classes, double part);

class LabelNoise {
 public:
  struct Verdict {
    double log_odds;    ///< that the label is wrong
    int32_t suggested;  ///< the likeliest other class, or -1
  };

  /// Some sample must be judged.
  LabelNoise(const std::vector<Shares>& opinions, int64_t classes);
  Verdict judge(const Shares& opinion) const;
  /// As sure as the model has reason to be.
  Shares calibrated(const Shares& opinion) const;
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
