// Each step's losses and metrics, on their way through the readback seam.
#pragma once

#include <deque>
#include <sluice/tensor.hpp>

#include "data/catalog.hpp"
#include "tasks/figures.hpp"

namespace sluice {

class NonFiniteLoss : public Error {
 public:
  using Error::Error;
};

class StepMetrics {
 public:
  struct Step {
    int64_t epoch = 0;
    int64_t step = 0;
    double loss_sum = 0;
    double samples = 0;  ///< or positions, if the loss is a mean over those
    Figures others;
  };

  StepMetrics(const sluice_readback_seam& seam, Device device, const SplitCatalog& training);
  StepMetrics(const StepMetrics&) = delete;
  StepMetrics& operator=(const StepMetrics&) = delete;

  /// With `positions`, each loss counts so many times.
  void add_losses(const Tensor& losses, const Tensor& indices, const Tensor& positions = {});
  /// A name that is added again in the same step keeps its last value.
  void add(const std::string& name, const Tensor& number);
  /// May deliver this or earlier steps, and so throw NonFiniteLoss.
  void end_step(int64_t epoch, int64_t step, double lr);
  void drain();
  /// The steps that have been read back since the last call.
  std::vector<Step> take() { return std::exchange(arrived_, {}); }

 private:
  struct Pending {
    Step step;
    std::vector<Tensor> indices;
    std::vector<double> positions;
    std::vector<size_t> on_device{};  ///< the places in step.others of the numbers that follow the losses
  };
  void deliver(const float* values, int64_t count);
  std::string describe_non_finite(const Pending& pending, const float* losses) const;

  sluice_readback_seam seam_;
  sluice_readback_sink sink_ = sized<sluice_readback_sink>(this, callback<&StepMetrics::deliver>);
  Device device_;
  const SplitCatalog& training_;
  std::vector<Tensor> losses_;
  std::vector<Tensor> indices_;
  std::vector<double> positions_;
  std::vector<std::pair<std::string, Tensor>> numbers_;
  std::deque<Pending> pending_;
  std::vector<Step> arrived_;
  std::string non_finite_;
};

}  // namespace sluice
