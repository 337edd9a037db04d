// A smooth classifier that can say exactly what it would have made of a sample without that sample's label.
#pragma once

#include "tasks/classification/labelled_points.hpp"

namespace sluice {

/// Ridge regression onto the classes, with a Gaussian kernel around a bounded number of landmarks (Nyström's method).
class KernelRidge {
 public:
  /// The kernel falls to 1/e at the usual squared distance divided by `narrowness`.
  KernelRidge(const LabelledPoints& all, double narrowness);

  /// The mean squared error on samples that are left out, for choosing between kernels.
  double error() const { return error_; }
  /// [rows, classes], for some of the rows that it was fitted to, each as if it had been left out.
  Tensor probabilities(const LabelledPoints& some) const;

 private:
  Tensor kernel(const Tensor& points) const;
  /// `features` are along the fit's own axes, on which a penalty is a division.
  Tensor left_out_scores(const Tensor& features, const Tensor& targets, double penalty) const;
  void calibrate(const Tensor& scores, const Tensor& labels);

  Tensor landmarks_;
  double falloff_ = 0;
  Tensor frequencies_;  ///< [classes]
  Tensor to_features_;  ///< from the kernel's values
  Tensor energies_;     ///< each feature's sum of squares
  Tensor moments_;      ///< [features, classes]
  double penalty_ = 1;
  double error_ = 0;
  double steepness_ = 1;  ///< of the softmax
  double at_random_ = 0;  ///< the share of labels that ignore the sample
};

}  // namespace sluice
