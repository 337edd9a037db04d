#include <cmath>
#include <sluice/functions.hpp>
#include <sluice/listener.hpp>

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
    if (has_several_labels_) return;
    if (data.task != SLUICE_CLASSIFICATION || data.target.rank != 0 || data.class_count < 2) {
      throw BadInput("it needs one of two or more classes for each sample; remove it from this run");
    }
  }

  void on_batch(const Event& event) {
    const Tensor labels = event.slot(SLUICE_TARGETS);
    if (!labels) return;
    const Tensor logits = to(event.model_output("logits"), SLUICE_FLOAT32);
    if (has_several_labels_) {
      event.per_sample("labels", to(labels, SLUICE_UINT8));
      event.per_sample("probabilities", call<"aten::sigmoid">(reshape(logits, labels.shape())));
      return;
    }
    if (logits.rank() != 2 || logits.size(1) < 2)
      throw Error("the model's logits must be [samples, classes], not ", logits.shape());
    if (logits.on_cpu()) {
      record_in_one_pass(event, contiguous(logits), labels);
    } else {
      record_with_operators(event, logits, labels);
    }
  }

 private:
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
      event.per_sample(class_columns[c], make_array(&classes_[c * count], {count}));
    for (size_t c = 0; c < real_columns.size(); ++c)
      event.per_sample(real_columns[c], make_array(&reals_[c * count], {count}));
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

  /// The same on a device, without reading anything back.
  static void record_with_operators(const Event& event, const Tensor& logits, const Tensor& labels) {
    const auto column = [](const Tensor& x, int index) { return call<"aten::select.int">(x, 1, index); };
    const auto pick = [](const Tensor& x, const Tensor& places) { return call<"aten::gather">(x, 1, places); };
    const Tensor own = unsqueeze(call<"aten::clamp_min">(labels, 0), 1);
    const Tensor probabilities = softmax(logits, 1);
    const Tensor others = call<"aten::scatter.value">(probabilities, 1, own, 0.0);
    const std::vector<Tensor> rivals =
        call_all<"aten::topk">(call<"aten::scatter.value">(logits, 1, own, -HUGE_VAL), 2, 1);
    const Tensor rival_confidence = pick(others, rivals[1]);
    const Tensor missed = sum(others, 1);
    const std::array classes{labels, argmax(logits, 1), column(rivals[1], 0), column(rivals[1], 1)};
    const std::array reals{column(pick(probabilities, own), 0), column(pick(logits, own) - rivals[0], 0),
                           call<"aten::sqrt">(sum(others * others, 1) + (missed * missed)), column(rival_confidence, 0),
                           column(rival_confidence, 1)};
    const Tensor unlabelled = call<"aten::eq.Scalar">(labels, int64_t{SLUICE_NO_LABEL});
    const auto blanked = [&](const Tensor& x, auto blank) {
      return call<"aten::masked_fill.Scalar">(x, unlabelled, blank);
    };
    for (size_t c = 0; c < classes.size(); ++c) {
      const Tensor values = c == prediction_column ? classes[c] : blanked(classes[c], int64_t{SLUICE_NO_LABEL});
      event.per_sample(class_columns[c], to(values, SLUICE_INT32));
    }
    for (size_t c = 0; c < reals.size(); ++c) event.per_sample(real_columns[c], blanked(reals[c], double{NAN}));
  }

  bool has_several_labels_;
  std::vector<int32_t> classes_;
  std::vector<float> reals_;
};

}  // namespace

SLUICE_PLUGIN(
    Classification, .name = "classification",
    .help = "Each sample's label, prediction, confidence, margin and EL2N, and its two likeliest other classes")
