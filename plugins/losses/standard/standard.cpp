#include "losses/class_settings.hpp"

namespace {

using namespace sluice;

class Standard : public Loss {
 public:
  explicit Standard(const Context& context) : classes_(context) {
    if (context.has("huber")) huber_ = context.real("huber");
    has_counts = classes_.has_counts();
  }

  void prepare(const LossSetup& setup) {
    const std::string_view given = setup.loss;
    const auto refuse = [&](const char* key, const char* usual) {
      throw BadInput("loss.", key, ": applies to the loss \"", usual, "\", but this run's is \"", given,
                     "\"; remove it, or build it into that loss");
    };
    if (huber_ && setup.is_standardized == 0)
      throw BadInput("loss.huber: counts in deviations of the labels; set loss.standardize too");
    if (huber_ && given != "squared_error") refuse("huber", "squared_error");

    const bool is_binary = classes_.has_several_labels();
    knows_formula_ = given == "binary_cross_entropy" || (!is_binary && (given == "cross_entropy" || given == "binary"));
    const char* usual = is_binary ? "binary_cross_entropy" : "cross_entropy";
    if (!knows_formula_ && classes_.smoothing > 0) refuse("label_smoothing", usual);
    if (!knows_formula_ && classes_.has_weights() && !classes_.has_one_class_each()) refuse("class_weights", usual);
    classes_.prepare(setup);
  }

  CountedLosses compute(const LossInput& input) const {
    if (!huber_ && !classes_.weights && classes_.smoothing == 0) return {};
    const Tensor targets = input.targets();
    if (huber_) {
      const Tensor prediction = reshape(to(input.model_output("prediction"), SLUICE_FLOAT32), targets.shape());
      return {mean_per_sample(call<"aten::huber_loss">(prediction, targets, unreduced, *huber_)), {}};
    }
    if (!knows_formula_)
      return classes_.weighted_mean(input.model_output("loss") * classes_.weights_of(targets), targets);
    const Tensor logits = to(input.model_output("logits"), SLUICE_FLOAT32);
    if (classes_.has_several_labels()) {
      const Tensor each = call<"aten::binary_cross_entropy_with_logits">(
          reshape(logits, targets.shape()), classes_.smoothed(targets), none, classes_.weights, unreduced);
      return {mean_per_sample(each), {}};
    }
    const Tensor each = call<"aten::cross_entropy_loss">(logits, targets, classes_.weights, unreduced,
                                                         int64_t{SLUICE_NO_LABEL}, classes_.smoothing);
    return classes_.weighted_mean(each, targets);
  }

 private:
  losses::ClassSettings classes_;
  std::optional<double> huber_;
  /// Otherwise the loss is the model's own or another plugin's, and can only be scaled.
  bool knows_formula_ = false;
};

}  // namespace

SLUICE_PLUGIN(Standard, .name = "standard",
              .help = "The model's own loss, with any label smoothing, class weights or Huber's bound",
              .options = {losses::smoothing_option,
                          losses::weights_option,
                          {"huber", SLUICE_VALUE_FLOAT, "null",
                           "For standardized labels: an error beyond so many deviations pulls no harder", 1e-6, 1e6}})
