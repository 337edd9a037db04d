// The options label_smoothing and class_weights, for losses over classes.
#pragma once

#include <nlohmann/json.hpp>
#include <numeric>
#include <sluice/loss.hpp>
#include <sluice/losses.hpp>

namespace losses {

using namespace sluice;

inline constexpr Option smoothing_option{
    "label_smoothing", SLUICE_VALUE_FLOAT, "0", "The part of each label that is spread over all classes", 0, 1};
inline constexpr Option weights_option{"class_weights", SLUICE_VALUE_JSON, "null",
                                       R"("balanced", a weight for each class in order, or weights by class name)"};

/// Refuses `key` unless the labels are classes.
inline void require_classes(const sluice_data_view& data, const char* key) {
  if (data.task != SLUICE_REGRESSION && data.task != SLUICE_DETECTION) return;
  throw BadInput("loss.", key, ": does not apply to ", data.task == SLUICE_DETECTION ? "detection" : "regression",
                 "; remove it");
}

class ClassSettings {
 public:
  explicit ClassSettings(const Context& context)
      : smoothing(context.real("label_smoothing")),
        run_(context.run()),
        given_(nlohmann::json::parse(context.has("class_weights") ? context.string("class_weights") : "null")) {
    if (smoothing > 0) require_classes(*run_.data, "label_smoothing");
    if (has_weights()) require_classes(*run_.data, "class_weights");
  }

  bool has_weights() const { return !given_.is_null(); }
  bool has_several_labels() const { return run_.data->task == SLUICE_MULTI_LABEL; }
  /// Whether weighted_mean gives counts.
  bool has_counts() const { return has_weights() && (has_one_class_each() || run_.data->task == SLUICE_TAGS); }
  bool has_one_class_each() const { return !has_several_labels() && run_.data->target.rank == 0; }

  void prepare(const LossSetup& setup) {
    if (!has_weights()) return;
    const std::vector<double> values = given_ == "balanced" ? balanced(setup.class_counts()) : listed();
    weights = to(to(Tensor::copy_of(values), SLUICE_FLOAT32), run_.device);
  }

  /// Targets of 0 and 1, moved towards a half.
  Tensor smoothed(const Tensor& targets) const { return (targets * (1 - smoothing)) + (smoothing / 2); }

  /// The weight of each entry's class.
  Tensor weights_of(const Tensor& targets) const {
    return call<"aten::take">(weights, call<"aten::clamp_min">(targets, 0));
  }

  /// PyTorch's weighted mean, of `losses` that have one entry for each of `targets` and are already times their
  /// weights. With a class for each position, the weights count within each sample, unless the positions are words.
  CountedLosses weighted_mean(const Tensor& losses, const Tensor& targets) const {
    const Tensor means = mean_over_labelled(losses, targets);
    if (!weights) return {means, {}};
    const Tensor counts = mean_over_labelled(weights_of(targets), targets);
    if (has_counts()) return {means, counts};
    return {means / call<"aten::clamp_min">(counts, 1e-30), {}};
  }

  double smoothing;
  Tensor weights;  ///< [classes], once prepared; empty without class_weights

 private:
  /// As scikit-learn's, or for several labels negatives over positives. A class without samples keeps the weight 1, for
  /// any that edits give it.
  std::vector<double> balanced(const std::vector<double>& counts) const {
    const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
    const auto present = static_cast<double>(std::ranges::count_if(counts, [](double count) { return count > 0; }));
    std::vector<double> values(run_.data->class_count, 1);
    for (size_t c = 0; c < values.size(); ++c) {
      if (counts.at(c) == 0) continue;
      if (!has_several_labels()) {
        values[c] = total / (present * counts[c]);
      } else if (counts[c] < counts.back()) {
        values[c] = (counts.back() - counts[c]) / counts[c];
      }
    }
    return values;
  }

  std::vector<double> listed() const {
    const auto is_weight = [](const nlohmann::json& value) { return value.is_number() && value >= 0 && value <= 1e30; };
    if (!given_.is_structured() || !std::all_of(given_.begin(), given_.end(), is_weight)) {
      throw BadInput(
          R"(loss.class_weights: expected "balanced", or numbers of 0 or more as in [1, 5] or {"fraud": 5}, )", "not ",
          given_.dump().substr(0, 200));
    }
    const std::vector<std::string_view> classes(run_.data->class_names,
                                                run_.data->class_names + run_.data->class_count);
    const std::string shown =
        text(std::span(classes).first(std::min<size_t>(classes.size(), 30)), classes.size() > 30 ? " and more" : "");
    if (given_.is_array()) {
      if (given_.size() == classes.size()) return given_.get<std::vector<double>>();
      throw BadInput("loss.class_weights: has ", given_.size(), given_.size() == 1 ? " weight" : " weights",
                     "; give one for each of the ", classes.size(), " classes, in this order: ", shown);
    }
    std::vector<double> values(classes.size(), 1);
    for (const auto& item : given_.items()) {
      const auto found = std::ranges::find(classes, std::string_view(item.key()));
      if (found == classes.end())
        throw BadInput("loss.class_weights: unknown class \"", item.key(), "\"; choose from ", shown);
      values[found - classes.begin()] = item.value().get<double>();
    }
    return values;
  }

  const sluice_run& run_;
  nlohmann::json given_;
};

}  // namespace losses
