// What a model thinks of one sample, in a size that does not grow with the number of classes.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

namespace sluice {

struct ClassProbability {
  int32_t label = -1;
  float probability = 0;
};

/// The sample's label comes first, then the rivals that got the most. Unused places have no label.
using TopProbabilities = std::array<ClassProbability, 5>;

/// A weighted mean of predictions about one label.
class MeanProbabilities {
 public:
  /// The label comes first.
  void add(std::span<const ClassProbability> row, float weight) {
    weight_ += weight;
    sums_[0] = {row[0].label, sums_[0].probability + (weight * row[0].probability)};
    for (const ClassProbability& rival : row.subspan(1)) {
      if (rival.label >= 0 && rival.label != label()) add_rival({rival.label, weight * rival.probability});
    }
  }
  int32_t label() const { return sums_[0].label; }
  TopProbabilities get() const {
    TopProbabilities means = sums_;
    for (ClassProbability& mean : means) mean.probability = weight_ > 0 ? mean.probability / weight_ : 0;
    return means;
  }

 private:
  void add_rival(ClassProbability rival) {
    const std::span others = std::span(sums_).subspan(1);
    if (const auto known = std::ranges::find(others, rival.label, &ClassProbability::label); known != others.end()) {
      known->probability += rival.probability;
    } else if (ClassProbability& least = *std::ranges::min_element(others, {}, &ClassProbability::probability);
               least.probability <= rival.probability) {
      least = rival;
    }
  }

  TopProbabilities sums_;
  float weight_ = 0;
};

}  // namespace sluice
