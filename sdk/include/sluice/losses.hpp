// Losses per sample, and the head that picks one to suit the data.
#pragma once

#include "functions.hpp"
#include "model.hpp"

namespace sluice {

/// ATen's code for reduction="none".
inline constexpr int unreduced = 0;

inline Tensor mean_per_sample(const Tensor& x) { return x.rank() == 1 ? x : mean(flatten(x, 1), 1); }

/// Each sample's mean of `losses`, which has one for each entry of `targets`. Where the targets are a class for each
/// position, those with SLUICE_NO_LABEL do not count, and a sample that has no others gets 0.
inline Tensor mean_over_labelled(const Tensor& losses, const Tensor& targets) {
  if (targets.dtype() != SLUICE_INT64 || targets.rank() < 2) return mean_per_sample(losses);
  const Tensor labelled = call<"aten::ne.Scalar">(flatten(targets, 1), int64_t{SLUICE_NO_LABEL});
  const Tensor counted =
      call<"aten::masked_fill.Scalar">(reshape(losses, labelled.shape()), call<"aten::logical_not">(labelled), 0.0);
  // Scaling the plain mean, by exactly 1 where every position has a label, keeps that mean's bits.
  const sluice_dtype wide = losses.dtype() == SLUICE_FLOAT64 ? SLUICE_FLOAT64 : SLUICE_FLOAT32;
  const Tensor positions = Tensor::constant(static_cast<double>(labelled.size(1)), wide, losses.device());
  const Tensor scale = positions / to(call<"aten::clamp_min">(sum(labelled, 1), 1), wide);
  return mean(counted, 1) * to(scale, losses.dtype());
}

/// `logits` is [samples, classes, ...].
inline Tensor cross_entropy(const Tensor& logits, const Tensor& classes) {
  return mean_over_labelled(call<"aten::cross_entropy_loss">(logits, classes, none, unreduced), classes);
}

/// `targets` are real numbers, or classes to be taken as numbers.
inline Tensor squared_error(const Tensor& prediction, const Tensor& targets) {
  const Tensor numbers = targets.dtype() == SLUICE_INT64 ? to(targets, prediction.dtype()) : targets;
  return mean_over_labelled(call<"aten::mse_loss">(reshape(prediction, targets.shape()), numbers, unreduced), targets);
}

inline Tensor binary_cross_entropy(const Tensor& logits, const Tensor& targets) {
  const Tensor losses = call<"aten::binary_cross_entropy_with_logits">(
      reshape(logits, targets.shape()), to(targets, SLUICE_FLOAT32), none, none, unreduced);
  return mean_over_labelled(losses, targets);
}

/// The end of a model with one answer per sample: cross-entropy for a class, binary cross-entropy for several labels,
/// and squared error for a regression.
class Head {
 public:
  explicit Head(const sluice_run& run)
      : task_(run.data->task), width_(task_ == SLUICE_REGRESSION ? run.data->target.shape[0] : run.data->class_count) {
    if (task_ == SLUICE_DETECTION)
      throw BadInput("this model gives one answer per sample, but the data has boxes; use a model such as detector");
    if (task_ != SLUICE_REGRESSION && task_ != SLUICE_MULTI_LABEL && run.data->target.rank != 0) {
      throw BadInput(
          "this model gives one answer per sample, but the data has one per pixel; use a model such as unet");
    }
  }
  int64_t width() const { return width_; }
  const char* loss_name() const {
    if (task_ == SLUICE_MULTI_LABEL) return "binary_cross_entropy";
    return task_ == SLUICE_REGRESSION ? "squared_error" : "cross_entropy";
  }

  void operator()(const Pass& pass, const Tensor& answers) const {
    pass.output(task_ == SLUICE_REGRESSION ? "prediction" : "logits", answers);
    if (const Tensor targets = pass.targets()) pass.output("loss", loss(answers, targets));
  }

 private:
  Tensor loss(const Tensor& answers, const Tensor& targets) const {
    if (task_ == SLUICE_MULTI_LABEL) return binary_cross_entropy(answers, targets);
    return task_ == SLUICE_REGRESSION ? squared_error(answers, targets) : cross_entropy(answers, targets);
  }

  int32_t task_;
  int64_t width_;
};

}  // namespace sluice
