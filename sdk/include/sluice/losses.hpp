// Losses per sample, and the head that picks one to suit the data.
#pragma once

#include "functions.hpp"
#include "model.hpp"

namespace sluice {

/// ATen's code for reduction="none".
inline constexpr int unreduced = 0;

inline Tensor mean_per_sample(const Tensor& x) { return x.rank() == 1 ? x : mean(flatten(x, 1), 1); }

/// `logits` is [samples, classes, ...]. With a class per position, a sample's loss is the mean over its positions.
inline Tensor cross_entropy(const Tensor& logits, const Tensor& classes) {
  return mean_per_sample(call<"aten::cross_entropy_loss">(logits, classes, none, unreduced));
}

inline Tensor squared_error(const Tensor& prediction, const Tensor& targets) {
  return mean_per_sample(call<"aten::mse_loss">(reshape(prediction, targets.shape()), targets, unreduced));
}

inline Tensor binary_cross_entropy(const Tensor& logits, const Tensor& targets) {
  return mean_per_sample(call<"aten::binary_cross_entropy_with_logits">(
      reshape(logits, targets.shape()), to(targets, SLUICE_FLOAT32), none, none, unreduced));
}

/// The end of a model with one answer per sample: cross-entropy for classes, squared error for a regression.
class Head {
 public:
  explicit Head(const sluice_run& run)
      : regression_(run.data->task == SLUICE_REGRESSION),
        width_(regression_ ? run.data->target.shape[0] : run.data->class_count) {
    if (!regression_ && run.data->target.rank != 0) {
      throw BadInput(
          "this model gives one answer per sample, but the data has one per pixel; use a model such as unet");
    }
  }
  int64_t width() const { return width_; }
  const char* loss_name() const { return regression_ ? "squared_error" : "cross_entropy"; }

  void operator()(const Pass& pass, const Tensor& answers) const {
    pass.output(regression_ ? "prediction" : "logits", answers);
    if (const Tensor targets = pass.targets()) {
      pass.output("loss", regression_ ? squared_error(answers, targets) : cross_entropy(answers, targets));
    }
  }

 private:
  bool regression_;
  int64_t width_;
};

}  // namespace sluice
