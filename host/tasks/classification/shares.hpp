// What a judge thinks of one sample, in a size that does not grow with the number of classes.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

namespace sluice {

struct Share {
  int32_t label = -1;
  float probability = 0;
};

/// The sample's label comes first, then the rivals that got the most. Unused places have no label, and a sample that
/// was not judged has none in any place.
using Shares = std::array<Share, 5>;

inline bool is_judged(const Shares& shares) { return shares[0].label >= 0; }
inline Share likeliest(const Shares& shares) { return std::ranges::max(shares, {}, &Share::probability); }
inline bool disagrees(const Shares& shares) { return likeliest(shares).label != shares[0].label; }
/// By how much the strongest rival leads the label: from -1 to 1.
inline float lead_of_rival(const Shares& shares) {
  return std::ranges::max(std::span(shares).subspan(1), {}, &Share::probability).probability - shares[0].probability;
}

/// A share of wrong labels.
struct ErrorRate {
  double estimate;
  double doubt;  ///< two standard errors
};

/// A weighted mean of opinions about one label.
class MeanShares {
 public:
  /// The label comes first.
  void add(std::span<const Share> shares, float weight) {
    weight_ += weight;
    sums_[0] = {shares[0].label, sums_[0].probability + (weight * shares[0].probability)};
    for (const Share& rival : shares.subspan(1)) {
      if (rival.label >= 0 && rival.label != label()) add_rival({rival.label, weight * rival.probability});
    }
  }
  int32_t label() const { return sums_[0].label; }
  Shares get() const {
    Shares means = sums_;
    for (Share& share : means) share.probability = weight_ > 0 ? share.probability / weight_ : 0;
    return means;
  }

 private:
  void add_rival(Share rival) {
    const std::span others = std::span(sums_).subspan(1);
    if (const auto known = std::ranges::find(others, rival.label, &Share::label); known != others.end()) {
      known->probability += rival.probability;
    } else if (Share& least = *std::ranges::min_element(others, {}, &Share::probability);
               least.probability <= rival.probability) {
      least = rival;
    }
  }

  Shares sums_;
  float weight_ = 0;
};

}  // namespace sluice
