#include "tasks/classification/kernel_ridge.hpp"

#include <cmath>

namespace sluice {
namespace {

constexpr int64_t block_rows = 4096;

/// The fit takes time as rows × landmarks².
int64_t affordable_landmarks(int64_t rows) {
  return std::clamp<int64_t>(std::llround(std::sqrt(4e10 / static_cast<double>(rows))), 256, 1024);
}

Tensor in_double(const Tensor& x) { return to(x, SLUICE_FLOAT64); }

/// The eigenvalues, none below 0, and their vectors as columns.
std::pair<Tensor, Tensor> eigen(const Tensor& symmetric) {
  const std::vector<Tensor> found = call_all<"aten::linalg_eigh">(in_double(symmetric));
  return {call<"aten::clamp_min">(found[0], 0), found[1]};
}

}  // namespace

KernelRidge::KernelRidge(const LabelledPoints& all, double narrowness)
    : landmarks_(all.stretch(0, affordable_landmarks(all.rows())).points),
      frequencies_(to(call<"aten::bincount">(all.labels, none, all.classes), SLUICE_FLOAT32) / all.rows()) {
  falloff_ = narrowness / std::max(number_in(call<"aten::mean">(squared_distances(landmarks_, landmarks_))), 1e-12);
  const auto [spreads, directions] = eigen(kernel(landmarks_));
  const Tensor whitening = directions / call<"aten::sqrt">(spreads + 1e-3);
  to_features_ = to(whitening, SLUICE_FLOAT32);

  const int64_t count = landmarks_.size(0);
  Tensor gram = zeros({count, count}, SLUICE_FLOAT64);
  Tensor moments = zeros({count, all.classes}, SLUICE_FLOAT64);
  for (int64_t first = 0; first < all.rows(); first += block_rows) {
    const LabelledPoints block = all.stretch(first, block_rows);
    const Tensor features = product(kernel(block.points), to_features_);
    gram = gram + product(transposed(features), features);
    moments = moments + product(transposed(features), block.one_hot() - frequencies_);
  }
  const auto [energies, axes] = eigen(gram);
  to_features_ = to(product(whitening, axes), SLUICE_FLOAT32);
  energies_ = to(energies, SLUICE_FLOAT32);
  moments_ = to(product(transposed(axes), moments), SLUICE_FLOAT32);

  const LabelledPoints trial = all.stretch(0, block_rows);
  const Tensor features = product(kernel(trial.points), to_features_);
  const Tensor targets = trial.one_hot() - frequencies_;
  error_ = HUGE_VAL;
  for (const double penalty : {0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0}) {
    const double error = number_in(mean(squared_lengths(left_out_scores(features, targets, penalty) - targets), 0));
    if (error < error_) std::tie(error_, penalty_) = std::pair(error, penalty);
  }
  calibrate(left_out_scores(features, targets, penalty_) + frequencies_, trial.labels);
}

Tensor KernelRidge::kernel(const Tensor& points) const {
  constexpr double least_exponent = -30;  // smaller values would make denormal products, which are slow
  return call<"aten::exp_">(
      call<"aten::clamp_min_">(squared_distances(points, landmarks_) * -falloff_, least_exponent));
}

/// A fitted value holds the sample's own target times its leverage.
Tensor KernelRidge::left_out_scores(const Tensor& features, const Tensor& targets, double penalty) const {
  const Tensor weighted = features / (energies_ + penalty);
  const Tensor leverages = unsqueeze(call<"aten::clamp_max">(sum(weighted * features, 1), 0.999), 1);
  return (product(weighted, moments_) - (leverages * targets)) / ((leverages * -1) + 1);
}

/// By maximum likelihood, on a grid.
void KernelRidge::calibrate(const Tensor& scores, const Tensor& labels) {
  double best = -HUGE_VAL;
  for (int quarter = 0; quarter < 32; ++quarter) {
    const double steepness = std::exp2(quarter / 4.0);
    const Tensor own = call<"aten::gather">(softmax(scores * steepness, 1), 1, unsqueeze(labels, 1));
    for (const double at_random : {0.001, 0.003, 0.01, 0.03, 0.06, 0.1, 0.2, 0.3, 0.5}) {
      const Tensor chances = (own * (1 - at_random)) + (at_random / static_cast<double>(scores.size(1)));
      const double likelihood = number_in(sum(call<"aten::log">(chances)));
      if (likelihood > best) std::tie(best, steepness_, at_random_) = std::tuple(likelihood, steepness, at_random);
    }
  }
}

Tensor KernelRidge::probabilities(const LabelledPoints& some) const {
  const Tensor features = product(kernel(some.points), to_features_);
  const Tensor scores = left_out_scores(features, some.one_hot() - frequencies_, penalty_) + frequencies_;
  return (softmax(scores * steepness_, 1) * (1 - at_random_)) + (at_random_ / static_cast<double>(some.classes));
}

}  // namespace sluice
