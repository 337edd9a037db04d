#include "rms_norm.hpp"

#include "kernels/elementwise.hpp"
#include "kernels/language/routines.hpp"
#include "kernels/saved.hpp"

namespace layers {

using namespace sluice;
using kernels::values_of;

namespace {

Tensor empty_like(const Tensor& x, sluice_dtype dtype) { return Tensor::empty_strided(x.shape(), x.strides(), dtype); }

/// One call, from forward to backward.
struct RmsNormCall {
  kernels::RmsNorm call;
  kernels::Saved sum;
  kernels::Saved weight;
  Tensor scales;
  kernels::Parts parts;

  /// From those of the result and of the sum, the gradients of x, the residual and the weight.
  std::array<Tensor, 3> operator()(const std::array<Tensor, 2>& incoming, const uint8_t* wanted) const {
    sum.check("the input of an RMS norm");
    weight.check("the weight of an RMS norm");
    const Tensor dy = kernels::with_strides(incoming[0] ? incoming[0] : zeros(sum->shape()), sum->strides());
    const Tensor from_outside = incoming[1] ? kernels::with_strides(incoming[1], sum->strides()) : Tensor();
    const auto gradient_for = [&](kernels::Values term) {
      return empty_like(*sum, term.is_bfloat16 ? SLUICE_BFLOAT16 : SLUICE_FLOAT32);
    };
    const Tensor dx = gradient_for(call.x);
    const bool terms_differ = call.residual && call.residual.is_bfloat16 != call.x.is_bfloat16;
    const Tensor again = terms_differ ? gradient_for(call.residual) : Tensor();
    const kernels::RmsNormGradient work{call, values_of(dy), values_of(from_outside), values_of(dx), values_of(again)};
    const bool trains = wanted[2] != 0;
    const std::vector<float> sums =
        kernels::sum_shares<float>(scales.numel(), parts, call.width, [&](int64_t first, int64_t end, float* into) {
          kernels::language_routines().rms_norm_gradients(work, first, end, trains ? into : nullptr);
        });
    const Tensor& dresidual = terms_differ ? again : dx;
    return {dx, call.residual ? dresidual : Tensor(), trains ? Tensor::copy_of(sums) : Tensor()};
  }
};

}  // namespace

std::vector<Tensor> rms_norm(const RmsOperands& operands, int threads) {
  const auto& [x, residual, weight, eps, dtype] = operands;
  const Tensor y = empty_like(x, dtype);
  const Tensor sum = residual ? empty_like(x, SLUICE_FLOAT32) : x;
  const Tensor scales = Tensor::empty({x.numel() / weight.numel()});
  const kernels::RmsNorm call{.width = weight.numel(),
                              .x = values_of(x),
                              .residual = values_of(residual),
                              .weight = weight.data<float>(),
                              .eps = static_cast<float>(eps),
                              .sum = values_of(sum),
                              .y = values_of(y),
                              .scales = scales.data<float>()};
  const kernels::Parts parts = kernels::parts_for(x.numel(), threads);
  kernels::share(scales.numel(), parts, [&](int64_t first, int64_t end, int64_t /*part*/) {
    kernels::language_routines().rms_norm(call, first, end);
  });
  const RmsNormCall backward{call, kernels::Saved(sum), kernels::Saved(weight), scales, parts};
  const std::array inputs{x, residual, weight};
  if (residual) {
    attach_backward(inputs, std::array{y, sum}, backward);
    return {y, sum};
  }
  attach_backward(inputs, y,
                  [backward](const Tensor& dy, const uint8_t* wanted) { return backward({dy, {}}, wanted); });
  return {y};
}

}  // namespace layers
