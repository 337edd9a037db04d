#include "layer_norm.hpp"

#include "kernels/elementwise.hpp"
#include "kernels/saved.hpp"

namespace layers {

using namespace sluice;

namespace {

/// One call, from forward to backward.
struct LayerNormCall {
  kernels::LayerNorm call;
  kernels::Saved sum;
  kernels::Saved weight;
  Tensor statistics;
  kernels::Parts parts;

  /// From those of the result and of the sum, the gradients of x, the weight, the bias and the residual.
  std::array<Tensor, 4> operator()(const std::array<Tensor, 2>& incoming, const uint8_t* /*wanted*/) const {
    sum.check("the input of a layer norm");
    weight.check("the weight of a layer norm");
    const Tensor dy = incoming[0] ? contiguous(incoming[0]) : zeros(sum->shape());
    const Tensor from_outside = incoming[1] ? contiguous(incoming[1]) : Tensor();
    const Tensor dsum = Tensor::empty(sum->shape());
    const Tensor dx = call.dropout.is_on() ? Tensor::empty(sum->shape()) : dsum;
    const kernels::LayerNormGradient work{call, dy.data<float>(), from_outside ? from_outside.data<float>() : nullptr,
                                          dsum.data<float>(), dx.data<float>()};
    const int64_t width = call.width;
    const std::vector<double> sums = kernels::sum_shares<double>(
        statistics.size(0), parts, 2 * width, [&](int64_t first, int64_t end, double* into) {
          kernels::routines().layer_norm_gradients(work, first, end, into, kernels::scratch((2 * width) + 32));
        });
    const auto rounded = [&](int64_t first) {
      Tensor gradient = Tensor::empty(weight->shape());
      std::copy_n(&sums[first], width, gradient.data<float>());
      return gradient;
    };
    return {dx, rounded(0), call.bias != nullptr ? rounded(width) : Tensor(),
            call.residual != nullptr ? dsum : Tensor()};
  }
};

}  // namespace

std::vector<Tensor> layer_norm(const Operands& operands, int threads) {
  const auto& [x, weight, bias, eps, residual, dropout_chance] = operands;
  const int64_t rows = x.numel() / weight.numel();
  const Tensor y = Tensor::empty(x.shape());
  const Tensor sum = residual ? Tensor::empty(x.shape()) : x;
  const Tensor statistics = Tensor::empty({rows, 2});
  const kernels::LayerNorm call{.width = weight.numel(),
                                .x = x.data<float>(),
                                .residual = residual ? residual.data<float>() : nullptr,
                                .dropout = kernels::draw_dropout(dropout_chance),
                                .weight = weight.data<float>(),
                                .bias = bias ? bias.data<float>() : nullptr,
                                .eps = static_cast<float>(eps),
                                .sum = sum.data<float>(),
                                .y = y.data<float>(),
                                .statistics = statistics.data<float>()};
  const kernels::Parts parts = kernels::parts_for(x.numel(), threads);
  kernels::share(rows, parts, [&](int64_t first, int64_t end, int64_t /*part*/) {
    kernels::routines().normalize_rows(call, first, end);
  });
  const LayerNormCall backward{call, kernels::Saved(sum), kernels::Saved(weight), statistics, parts};
  const std::array inputs{x, weight, bias, residual};
  if (residual) {
    attach_backward(inputs, std::array{y, sum}, backward);
    return {y, sum};
  }
  attach_backward(inputs, y,
                  [backward](const Tensor& dy, const uint8_t* wanted) { return backward({dy, {}}, wanted); });
  return {y};
}

}  // namespace layers
