#include "tasks/auc.hpp"

#include <algorithm>
#include <numeric>

namespace sluice {

double area_under_curve(const std::vector<float>& scores, const std::vector<float>& is_positive) {
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](size_t a, size_t b) { return std::strong_order(scores[a], scores[b]) < 0; });
  double positives = 0;
  double negatives = 0;
  double pairs_in_order = 0;
  for (size_t first = 0; first < order.size();) {
    size_t end = first + 1;
    while (end < order.size() && scores[order[end]] == scores[order[first]]) ++end;
    double tied_positives = 0;
    for (size_t i = first; i < end; ++i) tied_positives += is_positive[order[i]];
    const double tied_negatives = static_cast<double>(end - first) - tied_positives;
    pairs_in_order += tied_positives * (negatives + (tied_negatives / 2));
    positives += tied_positives;
    negatives += tied_negatives;
    first = end;
  }
  return pairs_in_order / (positives * negatives);
}

}  // namespace sluice
