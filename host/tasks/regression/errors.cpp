#include "tasks/regression/errors.hpp"

#include <cmath>
#include <sluice/functions.hpp>

#include "ranks/ranks.hpp"

namespace sluice {
namespace {

/// With several values in a label, each figure is the mean of theirs, as in scikit-learn.
class ErrorMeter : public Meter {
 public:
  ErrorMeter(const Labelling& labelling, Device device)
      : width_(element_count(labelling.target.shape)), sums_(zeros({sum_count, width_}, SLUICE_FLOAT64, device)) {}

  void add(const Tensor& answers, const Tensor& targets) override {
    if (answers.numel() != targets.numel()) return;  // a model with a loss of its own may predict something else
    const Tensor labels = reshape(to(targets, SLUICE_FLOAT64), {-1, width_});
    const Tensor errors = reshape(to(answers, SLUICE_FLOAT64), {-1, width_}) - labels;
    const std::vector parts{errors * errors, call<"aten::abs">(errors), labels, labels * labels};
    call<"aten::add_.Tensor">(sums_, sum(call<"aten::stack">(parts), 1));
    samples_ += static_cast<double>(targets.size(0));
  }

  Measured finish(Ranks& ranks) override {
    std::vector<double> sums = to_vector<double>(sums_);
    sums.push_back(samples_);
    ranks.sum(sums);
    const double samples = sums.back();
    if (samples == 0) return {};
    double rmse = 0;
    double mae = 0;
    double r2 = 0;
    for (int64_t i = 0; i < width_; ++i) {
      const auto mean_of = [&](Sum which) { return sums[(which * width_) + i] / samples; };
      const double variance = mean_of(squared_label) - (mean_of(label) * mean_of(label));
      const bool is_constant = variance <= 1e-15 * mean_of(squared_label);
      rmse += std::sqrt(mean_of(squared_error));
      mae += mean_of(absolute_error);
      r2 += is_constant ? static_cast<double>(mean_of(squared_error) == 0) : 1 - (mean_of(squared_error) / variance);
    }
    const auto width = static_cast<double>(width_);
    return {{{"rmse", rmse / width}, {"mae", mae / width}, {"r2", r2 / width}}};
  }

 private:
  enum Sum : uint8_t { squared_error, absolute_error, label, squared_label, sum_count };

  int64_t width_;
  Tensor sums_;
  double samples_ = 0;
};

}  // namespace

std::unique_ptr<Meter> make_error_meter(const Labelling& labelling, Device device) {
  return std::make_unique<ErrorMeter>(labelling, device);
}

}  // namespace sluice
