// Which classes a sample's scores are like, taken together. One class's score alone cannot tell a look-alike from a
// class that is out of the question, since both get next to nothing.
#pragma once

#include "tasks/noise/matrices.hpp"

namespace sluice {

/// Linear discriminant analysis of [rows, classes] scores, with a shrunken covariance.
class Discriminant {
 public:
  /// It takes time as rows × classes².
  static constexpr int64_t most_classes = 256;

  /// `memberships` has each row's probability of being of each class.
  Discriminant(const Tensor& scores, const Tensor& memberships) : sizes_(sum(memberships, 0) + 1e-3) {
    constexpr double shrinkage = 0.1;
    const Tensor sums = product(transposed(memberships), scores);
    const Tensor means = sums / unsqueeze(sizes_, 1);
    const Tensor scatter = product(transposed(scores), scores) - product(transposed(means), sums);
    const auto [variances, axes] = eigen(scatter / scores.size(0));
    whitening_ = axes / call<"aten::sqrt">(variances + (mean(variances, 0) * shrinkage) + 1e-6);
    centres_ = product(means, whitening_);
  }

  /// Each class's log-density, but for a constant. Given the rows' own `memberships`, it leaves each out of the means.
  Tensor log_densities(const Tensor& scores, const Tensor& memberships = {}) const {
    Tensor found = squared_distances(product(scores, whitening_), centres_) * -0.5;
    if (!memberships) return found;
    return found / call<"aten::square">(call<"aten::clamp_min">((memberships * -1) + sizes_, 0.5) /
                                        call<"aten::clamp_min">(sizes_, 0.5));
  }

 private:
  Tensor sizes_;
  Tensor whitening_;
  Tensor centres_;
};

}  // namespace sluice
