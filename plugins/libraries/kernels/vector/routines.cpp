// Compiled once for each instruction set, with ROUTINES naming its table.
#include "normalization.hpp"
#include "products.hpp"
#include "sparse_products.hpp"

namespace kernels {
namespace {

void adam(const AdamStep& given, float* parameter, const float* gradient, float* average, float* square,
          int64_t count) {
  const AdamStep step = given;
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const float slope = gradient[i] + (step.l2 * parameter[i]);
    const float first = average[i] + (step.one_minus_beta1 * (slope - average[i]));
    const float second = (square[i] * step.beta2) + (step.one_minus_beta2 * slope * slope);
    average[i] = first;
    square[i] = second;
    parameter[i] = (parameter[i] * step.decay_factor) -
                   (step.step_size * first / ((__builtin_sqrtf(second) * step.inverse_root_correction) + step.eps));
  }
}

}  // namespace

constinit const Routines ROUTINES{
    instruction_set, panel,         block_depth * panel, multiply, multiply_sparse, correlate, moments,
    normalize,       gradient_sums, gradient_inputs,     adam};

}  // namespace kernels
