#include <cmath>
#include <sluice/autograd.hpp>
#include <sluice/losses.hpp>

#include "kernels/calls.hpp"

namespace {

using namespace sluice;

enum Argument : uint8_t { input, target, weight, reduction, ignore_index, label_smoothing };

/// The gradient is worked out on the way forward, while the exponentials are at hand.
void cross_entropy(const KernelCall& call) {
  const Tensor logits = contiguous(call.tensor(input));
  const int64_t rows = logits.size(0);
  const int64_t classes = logits.size(1);
  Tensor losses = Tensor::empty({rows});
  Tensor slopes = Tensor::empty({rows, classes});
  const Tensor classes_given = contiguous(call.tensor(target));
  const auto* labels = classes_given.data<int64_t>();
  const auto* row = logits.data<float>();
  auto* slope = slopes.data<float>();
  for (float& loss : std::span(losses.data<float>(), rows)) {
    float highest = row[0];
    for (int64_t c = 1; c < classes; ++c) highest = std::max(highest, row[c]);
    float total = 0;
    for (int64_t c = 0; c < classes; ++c) total += slope[c] = std::exp(row[c] - highest);
    for (int64_t c = 0; c < classes; ++c) slope[c] /= total;
    const int64_t label = *labels++;
    if (label == call.arguments[ignore_index].as.integer) {
      for (int64_t c = 0; c < classes; ++c) slope[c] *= 0;  // a NaN stays, as it does in ATen
      loss = 0;
    } else {
      slope[label] -= 1;
      loss = std::log(total) - (row[label] - highest);
    }
    row += classes;
    slope += classes;
  }
  attach_backward(std::array{logits}, losses,
                  [slopes = std::move(slopes), classes](const Tensor& incoming, const uint8_t* /*wanted*/) {
                    const Tensor weights = contiguous(incoming);
                    auto* out = slopes.data<float>();
                    for (const float factor : std::span(weights.data<float>(), weights.numel())) {
                      for (int64_t c = 0; c < classes; ++c) *out++ *= factor;
                    }
                    return std::array{slopes};
                  });
  call.results[0] = result_of(std::move(losses));
}

class FusedLoss : public Kernels {
 public:
  explicit FusedLoss(const Context& context)
      : calls_(context),
        per_pixel_(Counter::of_passed_on(context, "logits that are not one row for each sample")),
        too_many_(Counter::of_passed_on(context, "more than 4,096 logits in a batch")),
        elaborate_(Counter::of_passed_on(context, "class weights, label smoothing or soft labels")),
        reduced_(Counter::of_passed_on(context, "a reduction other than \"none\"")) {
    if (needs_cpu(context)) return;
    substitute(context, "aten::cross_entropy_loss", [this](const KernelCall& call) {
      if (calls_.takes(call, obstacle_to(call))) cross_entropy(call);
    });
  }

 private:
  kernels::Obstacle obstacle_to(const KernelCall& call) const {
    constexpr int64_t small = 4096;  // beyond this, ATen's vector code outweighs its four calls
    const Tensor logits = call.tensor(input);
    const Tensor labels = call.tensor(target);
    if (!logits || !labels || !labels.on_cpu()) return &calls_.invalid;
    if (const kernels::Obstacle found = calls_.obstacle_in(logits)) return found;
    if (logits.rank() != 2) return &per_pixel_;
    if (logits.numel() > small) return &too_many_;
    if (call.tensor(weight) || call.arguments[label_smoothing].as.real != 0 || labels.rank() == 2) return &elaborate_;
    if (call.arguments[reduction].as.integer != unreduced) return &reduced_;
    if (labels.dtype() != SLUICE_INT64 || labels.shape() != Shape{logits.size(0)}) return &calls_.invalid;
    const auto is_known = [&, classes = logits.size(1)](int64_t label) {
      return (label >= 0 && label < classes) || label == call.arguments[ignore_index].as.integer;
    };
    const Tensor dense = contiguous(labels);
    return std::ranges::all_of(std::span(dense.data<int64_t>(), dense.numel()), is_known) ? nullptr : &calls_.invalid;
  }

  kernels::Calls calls_;
  Counter per_pixel_;
  Counter too_many_;
  Counter elaborate_;
  Counter reduced_;
};

}  // namespace

SLUICE_PLUGIN(FusedLoss, .name = "fused_loss",
              .help = "Cross-entropy and its gradient in one pass, for few classes on the CPU",
              .accuracy = SLUICE_WITHIN_ROUNDING)
