// Compiled once for each instruction set, with ROUTINES naming its table.
#include "depthwise.hpp"
#include "normalization.hpp"
#include "pair_products.hpp"
#include "rows.hpp"
#include "sparse_products.hpp"
#include "winograd.hpp"

namespace kernels {
namespace {

void multiply(const Product& product, int64_t column, int64_t first_item, int64_t end_item, float* scratch) {
  (product.source.is_bfloat16 ? multiply_pairs : multiply_floats)(product, column, first_item, end_item, scratch);
}

void convert(Values from, Values to, int64_t count) {
  in_vectors(count, [&](int64_t i, Part part) { part.store(to, i, part.load(from, i)); });
}

void update(const AdamStep& given, float* parameter, const float* gradient, float* average, float* square,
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

/// The averages of a unit that has stopped learning sink below 1e-38 and stay there, where each operation on them takes
/// a hundred times as long on Intel's processors. In this scope such numbers count as zero.
class WithoutSubnormals {
#ifdef __x86_64__
 public:
  WithoutSubnormals() { __builtin_ia32_ldmxcsr(before_ | 0x8040U); }
  WithoutSubnormals(const WithoutSubnormals&) = delete;
  WithoutSubnormals& operator=(const WithoutSubnormals&) = delete;
  ~WithoutSubnormals() { __builtin_ia32_ldmxcsr(before_); }

 private:
  unsigned before_ = __builtin_ia32_stmxcsr();
#endif
};

bool are_zero(const float* gradient, const float* average, const float* square, int64_t count) {
  if (square[0] != 0) return false;
  int others = 0;
#pragma omp simd reduction(| : others)
  for (int64_t i = 0; i < count; ++i) others |= int{gradient[i] != 0} | int{average[i] != 0} | int{square[i] != 0};
  return others == 0;
}

/// Where there has never been a gradient, as in most rows of an embedding table, a step is only the decay.
void adam(const AdamStep& step, float* parameter, const float* gradient, float* average, float* square, int64_t count) {
  [[maybe_unused]] const WithoutSubnormals scope;
  constexpr int64_t stretch = 128;
  const float decay_factor = step.decay_factor;
  int64_t done = 0;
  for (int64_t at = 0; step.l2 == 0 && step.eps > 0 && at + stretch <= count; at += stretch) {
    if (!are_zero(gradient + at, average + at, square + at, stretch)) {
      update(step, parameter + at, gradient + at, average + at, square + at, stretch);
    } else if (decay_factor != 1) {
#pragma omp simd
      for (int64_t i = at; i < at + stretch; ++i) parameter[i] *= decay_factor;
    }
    done = at + stretch;
  }
  update(step, parameter + done, gradient + done, average + done, square + done, count - done);
}

}  // namespace

constinit const Routines ROUTINES{.name = instruction_set,
                                  .lanes = lanes,
                                  .panel = panel,
                                  .scratch = block_depth * panel > strips_scratch ? block_depth* panel : strips_scratch,
                                  .pack = pack,
                                  .multiply = multiply,
                                  .multiply_sparse = multiply_sparse,
                                  .correlate = correlate,
                                  .correlate_pairs = correlate_pairs,
                                  .sum_columns = sum_columns,
                                  .convert = convert,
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
