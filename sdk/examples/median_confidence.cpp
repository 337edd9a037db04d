// A signal that adds a figure for a whole validation pass: the median probability that the model gives the true class.
// No average over batches would give a median.
#include <sluice/sluice.hpp>

using namespace sluice;

struct MedianConfidence : Signal {
  void on_batch(const Event& event) {
    if (event.training != 0 || !event.slot(SLUICE_TARGETS)) return;
    const Tensor probabilities = softmax(event.model_output("logits"), 1);
    const Tensor of_label = call<"aten::gather">(probabilities, 1, unsqueeze(event.slot(SLUICE_TARGETS), 1));
    for (const float value : to_vector<float>(of_label)) confidences.push_back(value);
  }

  // Runs on every rank, and each must gather, even one that has had no sample.
  void on_pass_end(const Event& event) {
    const std::vector<float> all = event.gathered(std::exchange(confidences, {}));
    if (!all.empty()) event.per_step("median_confidence", call<"aten::median">(Tensor::copy_of(all)));
  }

  std::vector<float> confidences;
};

SLUICE_PLUGIN(MedianConfidence, .name = "median_confidence",
              .help = "The median probability of the true class, over each validation pass")
