#include <cmath>
#include <sluice/functions.hpp>
#include <sluice/listener.hpp>
#include <sluice/losses.hpp>

#include "batches/words.hpp"

namespace {

using namespace sluice;

/// The rivals are the two likeliest classes other than the label. They let `suspects` tell a look-alike from a hard
/// case at a cost that does not grow with the number of classes.
constexpr std::array class_columns{"label", "prediction", "rival", "second_rival"};
constexpr size_t prediction_column = 1;
constexpr std::array real_columns{"confidence", "margin", "el2n", "rival_confidence", "second_rival_confidence"};

class Classification : public Signal {
 public:
  explicit Classification(const Context& context) {
    const sluice_data_view& data = *context.run().data;
    has_several_labels_ = data.task == SLUICE_MULTI_LABEL;
    if (data.task == SLUICE_TAGS) words_.emplace(context.run().device);
    if (has_several_labels_ || words_) return;
    if (data.task != SLUICE_CLASSIFICATION || data.target.rank != 0 || data.class_count < 2) {
      throw BadInput("it needs one of two or more classes for each sample; remove it from this run");
    }
  }

  void on_batch(const Event& event) {
    const Tensor labels = event.slot(SLUICE_TARGETS);
    if (!labels) return;
    const Tensor logits = event.model_output("logits");
    if (words_) return record_words(event, logits);
    if (has_several_labels_) {
      event.per_sample("labels", to(labels, SLUICE_UINT8));
      event.per_sample("probabilities", call<"aten::sigmoid">(reshape(to(logits, SLUICE_FLOAT32), labels.shape())));
      return;
    }
    if (logits.rank() != 2 || logits.size(1) < 2)
      throw Error("the model's logits must be [samples, classes], not ", logits.shape());
    event.put_off("logits", to(logits, SLUICE_FLOAT32));
    event.put_off("labels", labels);
  }

  void on_held(const Event& event) { record_rows(event, event.model_output("logits"), event.model_output("labels")); }

 private:
  void record(const Event& event, const char* column, const auto& values) const {
    words_ ? event.per_instance(column, values) : event.per_sample(column, values);
  }

  void record_words(const Event& event, const Tensor& logits) {
    const Tensor labels = event.slot(SLUICE_INSTANCE_CLASSES);
    if (!labels) return;
    if (logits.rank() != 3 || logits.size(1) < 2)
      throw Error("the model's logits must be [samples, classes, words], not ", logits.shape());
    const Tensor rows = to(words_->rows(*event.batch, call<"aten::transpose.int">(logits, 1, 2)), SLUICE_FLOAT32);
    record(event, "loss", cross_entropy(rows, labels));
    record_rows(event, rows, labels);
  }

  void record_rows(const Event& event, const Tensor& logits, const Tensor& labels) {
    if (logits.on_cpu()) {
      record_in_one_pass(event, logits, labels);
    } else {
      record_with_operators(event, logits, labels);
    }
  }

  void record_in_one_pass(const Event& event, const Tensor& logits, const Tensor& labels) {
    const int64_t count = logits.size(0);
    const auto width = static_cast<int32_t>(logits.size(1));
    classes_.resize(class_columns.size() * count);
    reals_.resize(real_columns.size() * count);
    const auto* row = logits.data<float>();
    const auto* given = labels.data<int64_t>();
    for (int64_t i = 0; i < count; ++i, row += width) {
      if (given[i] >= width) throw Error("the model has only ", width, " logits, and so none for class ", given[i]);
      measure(row, width, static_cast<int32_t>(std::max<int64_t>(given[i], 0)), &classes_[i], &reals_[i], count);
      if (given[i] == SLUICE_NO_LABEL) keep_only_prediction(i, count);
    }
    for (size_t c = 0; c < class_columns.size(); ++c)
      record(event, class_columns[c], make_array(&classes_[c * count], {count}));
    for (size_t c = 0; c < real_columns.size(); ++c)
      record(event, real_columns[c], make_array(&reals_[c * count], {count}));
  }

  /// Every other column is measured against the label.
  void keep_only_prediction(int64_t sample, int64_t count) {
    for (size_t c = 0; c < class_columns.size(); ++c) {
      if (c != prediction_column) classes_[(c * count) + sample] = SLUICE_NO_LABEL;
    }
    for (size_t c = 0; c < real_columns.size(); ++c) reals_[(c * count) + sample] = NAN;
  }

  /// Writes one sample's values, a column apart.
  static void measure(const float* logits, int32_t width, int32_t label, int32_t* classes, float* reals,
                      int64_t column) {
    int32_t first = label == 0 ? 1 : 0;
    int32_t second = label;  // stands for none, as with two classes
    float top = logits[first];
    float next = -INFINITY;
    for (int32_t c = first + 1; c < width; ++c) {
      const float logit = c == label ? -INFINITY : logits[c];
      second = logit > top ? first : logit > next ? c : second;
      first = logit > top ? c : first;
      next = std::max(next, std::min(top, logit));
      top = std::max(top, logit);
    }
    const float highest = std::max(top, logits[label]);
    float others = 0;
    float squares = 0;
    float of_first = 0;
    float of_second = 0;
    for (int32_t c = 0; c < width; ++c) {
      const float weight = c == label ? 0 : std::exp(logits[c] - highest);
      others += weight;
      squares += weight * weight;
      of_first = c == first ? weight : of_first;
      of_second = c == second ? weight : of_second;
    }
    const float own = std::exp(logits[label] - highest);
    const float total = own + others;
    const bool is_right = logits[label] > top || (logits[label] == top && label < first);
    for (const int32_t value : {label, is_right ? label : first, first, second})
      *std::exchange(classes, classes + column) = value;
    for (const float value : {own / total, logits[label] - top, std::sqrt(squares + (others * others)) / total,
                              of_first / total, of_second / total}) {
      *std::exchange(reals, reals + column) = value;
    }
  }

  /// Of each row of values from 0 to 1. A device adds floats in an order that depends on the number of rows, and whole
  /// numbers have the same sum in any.
  static Tensor steady_sum(const Tensor& x) {
    constexpr double unit = 0x1p36;
    return to(call<"aten::sum.dim_IntList">(to(x * unit, SLUICE_INT64), 1, true), SLUICE_FLOAT32) / unit;
  }

  /// The same on a device, without reading anything back. Each sample's values are in a row of one.
  void record_with_operators(const Event& event, const Tensor& logits, const Tensor& labels) const {
    const auto without = [](const Tensor& x, const Tensor& place) {
      return call<"aten::scatter.value">(x, 1, place, -HUGE_VAL);
    };
    const auto exp = [](const Tensor& x) { return call<"aten::exp">(x); };
    const Tensor given = unsqueeze(labels, 1);
    const Tensor label = call<"aten::clamp_min">(given, 0);
    const Tensor own = call<"aten::gather">(logits, 1, label);
    const Tensor others = without(logits, label);
    const std::vector<Tensor> first = call_all<"aten::max.dim">(others, 1, true);
    const std::vector<Tensor> second = call_all<"aten::max.dim">(without(others, first[1]), 1, true);
    const Tensor relative = call<"aten::nan_to_num">(exp(others - first[0]));
    const Tensor missed = steady_sum(relative);
    const Tensor highest = call<"aten::maximum">(own, first[0]);
    const Tensor weights = exp(cat({own, first[0], second[0]}, 1) - highest);
    const std::vector<Tensor> weight = call_all<"aten::split.Tensor">(weights, 1, 1);
    const Tensor total = weight[0] + (weight[1] * missed);
    const Tensor distance = weight[1] * call<"aten::sqrt">(steady_sum(relative * relative) + (missed * missed));
    const Tensor second_rival = call<"aten::where.self">(call<"aten::isneginf">(second[0]), label, second[1]);

    const Tensor unlabelled = call<"aten::eq.Scalar">(given, int64_t{SLUICE_NO_LABEL});
    const auto columns = [&](const std::vector<Tensor>& parts, sluice_dtype dtype, auto blank) {
      const Tensor rows = call<"aten::masked_fill.Scalar">(to(cat(parts, 1), dtype), unlabelled, blank);
      return call_all<"aten::unbind.int">(contiguous(call<"aten::t">(rows)));
    };
    std::vector<Tensor> classes = columns({label, first[1], second_rival}, SLUICE_INT32, int64_t{SLUICE_NO_LABEL});
    classes.insert(classes.begin() + prediction_column, to(argmax(logits, 1), SLUICE_INT32));
    const std::vector<Tensor> reals =
        columns({weight[0] / total, own - first[0], distance / total, weight[1] / total, weight[2] / total},
                SLUICE_FLOAT32, double{NAN});
    for (size_t c = 0; c < classes.size(); ++c) record(event, class_columns[c], classes[c]);
    for (size_t c = 0; c < reals.size(); ++c) record(event, real_columns[c], reals[c]);
  }

  bool has_several_labels_;
  std::optional<batches::Words> words_;  ///< for tags, whose rows are words
  std::vector<int32_t> classes_;
  std::vector<float> reals_;
};

}  // namespace

SLUICE_PLUGIN(
    Classification, .name = "classification",
    .help =
        "Each sample's or word's label, prediction, confidence, margin and EL2N, and its two likeliest other classes")
