#include "products.hpp"

namespace kernels {

const LanguageRoutines& language_routines() {
#ifdef __x86_64__
  if (&routines() == &avx512_bf16_routines) return avx512_bf16_language_routines;
  if (&routines() == &avx512_routines) return avx512_language_routines;
  if (&routines() == &avx2_routines) return avx2_language_routines;
#endif
  return baseline_language_routines;
}

void multiply_sums(const std::vector<MatrixSum>& sums, int threads) {
  struct Task {
    const ProductSum* sum;
    int64_t column;
    Range rows;
  };
  const int64_t panel = routines().panel;
  std::vector<std::vector<Term>> terms(sums.size());
  std::vector<ProductSum> plain;
  int64_t panels = 0;
  int64_t work = 0;
  int64_t most_rows = 0;
  for (const MatrixSum& sum : sums) {
    std::vector<Term>& own = terms[plain.size()];
    for (const auto& [left, right] : sum.terms) {
      own.push_back({left.data, left.row_stride, left.columns, right.data, right.row_stride, right.column_stride});
      work += left.rows * left.columns * right.columns;
    }
    const auto& [left, right] = sum.terms.front();
    plain.push_back(
        {own.data(), std::ssize(own), left.rows, right.columns, sum.target, sum.pitch, sum.bias, sum.scale});
    panels += (right.columns + panel - 1) / panel;
    most_rows = std::max(most_rows, left.rows);
  }
  // Each task packs its panel again, which some hundreds of rows pay for.
  const int64_t used = parts_for(work / 16, threads).threads;
  int64_t down = (most_rows + ProductSum::most_rows - 1) / ProductSum::most_rows;
  while (down * panels % used != 0 && down * panels < 8 * used && down * 48 < most_rows) ++down;
  std::vector<Task> tasks;
  for (int64_t band = 0; band < down; ++band) {
    for (const ProductSum& sum : plain) {
      for (int64_t column = 0; column < sum.width; column += panel)
        tasks.push_back({&sum, column, {boundary(sum.rows, band, down), boundary(sum.rows, band + 1, down)}});
    }
  }
  const LanguageRoutines& run = language_routines();
  run_tasks(std::ssize(tasks), used, [&](int64_t number) {
    const Task& task = tasks[number];
    run.multiply_sum(*task.sum, task.column, task.rows, scratch(run.scratch));
  });
}

void add_correlation(const Matrix& left, const Matrix& right, float* sums, int threads) {
  if (!left.data.is_bfloat16) {
    MatrixProduct plain(left.transposed(), right, sums, right.columns);
    plain.product.adds = true;
    multiply({&plain.product, 1}, threads);
    return;
  }
  const MatrixCorrelation plain(left, right, sums, true);
  const int64_t used = parts_for(left.rows * left.columns * right.columns / 16, threads).threads;
  const int64_t down = (left.columns + PairCorrelation::most_outputs - 1) / PairCorrelation::most_outputs;
  const int64_t vectors = (right.columns + 15) / 16;
  const int64_t across = std::min(vectors, (used + down - 1) / down);
  run_tasks(down * across, used, [&](int64_t task) {
    const auto column = [&](int64_t part) { return std::min(right.columns, 16 * boundary(vectors, part, across)); };
    const Range outputs{boundary(left.columns, task / across, down), boundary(left.columns, (task / across) + 1, down)};
    routines().correlate_pairs(plain.correlation, {0, left.rows}, outputs,
                               {column(task % across), column((task % across) + 1)}, scratch(routines().scratch));
  });
}

}  // namespace kernels
