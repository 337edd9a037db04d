#include "analysis/similarity/neighbourhoods.hpp"

#include <numbers>

#include "ranks/parallel.hpp"
#include "tasks/quantile.hpp"

namespace sluice::copies {
namespace {

constexpr double least_distance = 1e-12;

}  // namespace

Neighbourhoods::Neighbourhoods(std::unique_ptr<Metric> metric, const std::vector<int32_t>& rows,
                               const std::vector<int32_t>& outsiders)
    : metric_(std::move(metric)) {
  search(rows, outsiders);
  calibrate(rows);
}

void Neighbourhoods::search(const std::vector<int32_t>& rows, const std::vector<int32_t>& outsiders) {
  std::vector<std::vector<Neighbours>> proposals;
  for (const Tensor& space : metric_->search_spaces())
    proposals.push_back(find_neighbours(space, rows, outsiders).found);
  on_all_cores(std::ssize(proposals[0]), [&](int64_t first, int64_t last) {
    std::vector<int32_t> others;
    for (auto row = static_cast<int32_t>(first); row < last; ++row) {
      others.clear();
      for (const std::vector<Neighbours>& proposal : proposals) {
        for (const Neighbour& other : proposal[row].all()) {
          if (std::ranges::count(others, other.row) == 0) others.push_back(other.row);
        }
      }
      if (others.empty()) continue;
      const std::vector<float> distances = metric_->distances(row, others);
      Neighbours& nearest = proposals[0][row] = {};
      for (size_t i = 0; i < others.size(); ++i) nearest.offer({others[i], distances[i]});
    }
  });
  neighbours_ = std::move(proposals[0]);
}

/// The farther half of the neighbours, so that a few copies do not count.
float Neighbourhoods::neighbour_radius(int32_t row) const {
  const std::span farther = of(row).subspan(of(row).size() / 2);
  float total = 0;
  for (const Neighbour& other : farther) total += other.distance;
  return farther.empty() ? 0 : total / static_cast<float>(farther.size());
}

void Neighbourhoods::calibrate(const std::vector<int32_t>& rows) {
  const CopyRule rule = metric_->rule();
  std::vector<double> radii;
  std::vector<double> growths;
  for (const int32_t row : rows) {
    if (!has(row)) continue;
    radii.push_back(std::max<double>(neighbour_radius(row), least_distance));
    const std::span near = of(row);
    growths.push_back(
        std::log((near.back().distance + least_distance) / (near[(near.size() - 1) / 2].distance + least_distance)));
  }
  radii_.assign(neighbours_.size(), static_cast<float>(std::max(rule.least_radius, least_distance)));
  if (radii.empty()) return;

  // In d dimensions, twice as many neighbours take 2^(1/d) times the distance.
  const double dimensions = std::max(rule.least_dimensions, std::numbers::ln2 / quantile_of(growths, 0.5));
  log_share_ = std::min(std::log(rule.most_share), std::log(rule.chance) / dimensions);

  const double usual_radius = quantile_of(radii, 0.5);
  const double least_radius =
      std::max(std::clamp(usual_radius / 3, rule.least_radius_among_lookalikes, rule.least_radius), usual_radius / 10);
  for (int32_t row = 0; row < std::ssize(radii_); ++row)
    radii_[row] = std::max(neighbour_radius(row), static_cast<float>(least_radius));

  // The spread is measured on the far side only, which is the longer one.
  constexpr double deviations_to_ninth_decile = 1.2816;
  constexpr double least_spread = 0.05;
  if (std::ssize(radii) <= 2 * Neighbours::most) return;
  usual_remoteness_ = metric_->remoteness(usual_radius);
  const double ninth_decile = metric_->remoteness(quantile_of(radii, 0.9));
  remoteness_spread_ = std::max(least_spread, (ninth_decile - usual_remoteness_) / deviations_to_ninth_decile);
}

float Neighbourhoods::evidence(int32_t row, const Neighbour& other) const {
  constexpr double least_share = 1e-4;
  const double radius = std::sqrt(static_cast<double>(radii_[row]) * radii_[other.row]);
  return static_cast<float>(std::log(std::max(other.distance / radius, least_share * std::exp(log_share_))) /
                            log_share_);
}

std::vector<float> Neighbourhoods::evidence(int32_t row, std::span<const int32_t> others) const {
  std::vector<float> found(others.size(), NAN);
  std::vector<int32_t> strangers;
  std::vector<size_t> their_places;
  for (size_t i = 0; i < others.size() && has(row); ++i) {
    if (const auto known = std::ranges::find(of(row), others[i], &Neighbour::row); known != of(row).end()) {
      found[i] = evidence(row, *known);
    } else if (has(others[i])) {
      strangers.push_back(others[i]);
      their_places.push_back(i);
    }
  }
  if (strangers.empty()) return found;
  const std::vector<float> distances = metric_->distances(row, strangers);
  for (size_t i = 0; i < strangers.size(); ++i) found[their_places[i]] = evidence(row, {strangers[i], distances[i]});
  return found;
}

double Neighbourhoods::isolation(int32_t row) const {
  if (!has(row)) return NAN;
  return (metric_->remoteness(std::max<double>(neighbour_radius(row), least_distance)) - usual_remoteness_) /
         remoteness_spread_;
}

}  // namespace sluice::copies
