#include <cmath>
#include <sluice/autograd.hpp>
#include <sluice/losses.hpp>

#include "kernels/product.hpp"

namespace {

using namespace sluice;

enum Argument : uint8_t { input, target, weight, reduction, ignore_index, label_smoothing };

bool applies(const KernelCall& call) {
  constexpr int64_t small = 4096;  // beyond this, ATen's vector code outweighs its four calls
  const Tensor logits = call.tensor(input);
  const Tensor labels = call.tensor(target);
  if (!kernels::is_cpu_float(logits) || logits.rank() != 2 || logits.numel() > small || call.tensor(weight))
    return false;
  if (call.arguments[reduction].as.integer != unreduced || call.arguments[label_smoothing].as.real != 0) return false;
  if (!labels || !labels.on_cpu() || labels.dtype() != SLUICE_INT64 || labels.shape() != Shape{logits.size(0)} ||
      !labels.is_contiguous())
    return false;
  return std::ranges::all_of(std::span(labels.data<int64_t>(), labels.numel()),
                             [&, classes = logits.size(1)](int64_t label) {
                               return label >= 0 && label < classes && label != call.arguments[ignore_index].as.integer;
                             });
}

/// The gradient is worked out on the way forward, while the exponentials are at hand.
void cross_entropy(const KernelCall& call) {
  if (!applies(call)) {
    call.fall_back();
    return;
  }
  const Tensor logits = contiguous(call.tensor(input));
  const int64_t rows = logits.size(0);
  const int64_t classes = logits.size(1);
  Tensor losses = Tensor::empty({rows});
  Tensor slopes = Tensor::empty({rows, classes});
  const auto* labels = call.tensor(target).data<int64_t>();
  const auto* row = logits.data<float>();
  auto* slope = slopes.data<float>();
  for (float& loss : std::span(losses.data<float>(), rows)) {
    float highest = row[0];
    for (int64_t c = 1; c < classes; ++c) highest = std::max(highest, row[c]);
    float total = 0;
    for (int64_t c = 0; c < classes; ++c) total += slope[c] = std::exp(row[c] - highest);
    for (int64_t c = 0; c < classes; ++c) slope[c] /= total;
    slope[*labels] -= 1;
    loss = std::log(total) - (row[*labels++] - highest);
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

struct FusedLoss : Kernels {
  explicit FusedLoss(const Context& context) {
    if (!needs_cpu(context)) substitute(context, "aten::cross_entropy_loss", cross_entropy);
  }
};

}  // namespace

SLUICE_PLUGIN(FusedLoss, .name = "fused_loss",
              .help = "Cross-entropy and its gradient in one pass, for few classes on the CPU",
              .accuracy = SLUICE_WITHIN_ROUNDING)
