// Compiled once for each instruction set, with ROUTINES naming its table.
#include "depthwise.hpp"
#include "normalization.hpp"
#include "products.hpp"
#include "rows.hpp"
#include "sparse_products.hpp"
#include "winograd.hpp"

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

constinit const Routines ROUTINES{.name = instruction_set,
                                  .panel = panel,
                                  .scratch = block_depth * panel,
                                  .multiply = multiply,
                                  .multiply_sparse = multiply_sparse,
                                  .correlate = correlate,
                                  .moments = moments,
                                  .normalize = normalize,
                                  .gradient_sums = gradient_sums,
                                  .gradient_inputs = gradient_inputs,
                                  .adam = adam,
                                  .convolve_depthwise = convolve_depthwise,
                                  .correlate_depthwise = correlate_depthwise,
                                  .inputs_to_spectra = tiles_to_spectra<interpolation()>,
                                  .gradients_to_spectra = tiles_to_spectra<evaluation<4>(false)>,
                                  .spectra_to_outputs = spectra_to_outputs,
                                  .transform_filters = transform_filters,
                                  .activate = activate_all,
                                  .drop_out = drop_out,
                                  .normalize_rows = normalize_rows,
                                  .layer_norm_gradients = layer_norm_gradients,
                                  .softmax = softmax};

}  // namespace kernels
