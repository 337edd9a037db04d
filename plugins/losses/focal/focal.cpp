// Lin, Goyal, Girshick, He and Dollár, "Focal Loss for Dense Object Detection": -alpha * (1 - p)^gamma * log(p), where
// p is the probability that the model gives the label.
#include "losses/class_settings.hpp"

namespace {

using namespace sluice;

class Focal : public Loss {
 public:
  explicit Focal(const Context& context) : classes_(context), gamma_(context.real("gamma")) {
    const sluice_data_view& data = *context.run().data;
    losses::require_classes(data, "plugin");
    has_counts = classes_.has_counts();
    if (!context.has("alpha")) return;
    alpha_ = context.real("alpha");
    if (!classes_.has_several_labels() && data.class_count != 2) {
      throw BadInput("loss.alpha: weighs a positive class against a negative one, but the data has ", data.class_count,
                     " classes; give loss.class_weights instead");
    }
  }

  void prepare(const LossSetup& setup) { classes_.prepare(setup); }

  CountedLosses compute(const LossInput& input) const {
    const Tensor logits = to(input.model_output("logits"), SLUICE_FLOAT32);
    const Tensor targets = input.targets();
    if (classes_.has_several_labels()) return {over_labels(reshape(logits, targets.shape()), targets), {}};
    if (logits.numel() != targets.numel()) return over_classes(logits, targets);
    const Tensor second = unsqueeze(reshape(logits, targets.shape()), 1);  // one logit stands for two classes
    return over_classes(cat({call<"aten::zeros_like">(second), second}, 1), targets);
  }

 private:
  /// The floor keeps the slope finite for a gamma below 1.
  Tensor focus(const Tensor& miss) const {
    return call<"aten::pow.Tensor_Scalar">(call<"aten::clamp_min">(miss, 1e-20), gamma_);
  }

  /// `positive` is from 0 to 1.
  Tensor with_alpha(const Tensor& losses, const Tensor& positive) const {
    return alpha_ ? losses * ((to(positive, SLUICE_FLOAT32) * ((2 * *alpha_) - 1)) + (1 - *alpha_)) : losses;
  }

  Tensor over_labels(const Tensor& logits, const Tensor& flags) const {
    const Tensor targets = classes_.smoothed(flags);
    const Tensor entropy =
        call<"aten::binary_cross_entropy_with_logits">(logits, targets, none, classes_.weights, unreduced);
    const Tensor miss =
        call<"aten::lerp.Tensor">(call<"aten::sigmoid">(logits), call<"aten::sigmoid">(logits * -1), targets);
    return mean_per_sample(with_alpha(entropy * focus(miss), targets));
  }

  /// A smoothed label is a mixture of labels, and gets that mixture of their losses.
  CountedLosses over_classes(const Tensor& logits, const Tensor& targets) const {
    const auto loss_at = [&](const Tensor& logs) { return focus(call<"aten::expm1">(logs) * -1) * logs * -1; };
    const Tensor logs = call<"aten::log_softmax.int">(logits, 1);
    const Tensor labels = call<"aten::clamp_min">(targets, 0);
    Tensor each = loss_at(reshape(call<"aten::gather">(logs, 1, unsqueeze(labels, 1)), targets.shape()));
    if (classes_.weights) each = each * classes_.weights_of(targets);
    if (classes_.smoothing > 0) {
      Tensor all = call<"aten::movedim.int">(loss_at(logs), 1, -1);
      if (classes_.weights) all = all * classes_.weights;
      each = call<"aten::lerp.Scalar">(each, mean(all, -1), classes_.smoothing);
    }
    return classes_.weighted_mean(with_alpha(each, labels), targets);
  }

  losses::ClassSettings classes_;
  double gamma_;
  std::optional<double> alpha_;
};

}  // namespace

SLUICE_PLUGIN(Focal, .name = "focal", .help = "Cross-entropy in which what the model has learnt counts less",
              .options = {{"gamma", SLUICE_VALUE_FLOAT, "2", "How much less; 0 gives plain cross-entropy", 0, 100},
                          {"alpha", SLUICE_VALUE_FLOAT, "null",
                           "For two classes or several labels: the weight of a positive, against 1 - alpha", 0, 1},
                          losses::smoothing_option,
                          losses::weights_option})
