// Sharing products out among the compute threads, and what the plugins that run them have in common.
#pragma once

#include <sluice/device.hpp>
#include <sluice/optimization.hpp>

#include "layout.hpp"
#include "routines.hpp"

namespace kernels {

/// This thread's own scratch memory, valid until its next call.
float* scratch(int64_t floats);

/// Where part `index` of `parts` nearly equal ones begins.
inline int64_t boundary(int64_t total, int64_t index, int64_t parts) { return total * index / parts; }

/// Into how many parts to cut light work on so many values. For few, waking a thread costs more than it saves.
inline int64_t parts_for(int64_t values, int threads) { return std::clamp<int64_t>(values / 16384, 1, threads); }

/// Runs `work(first, end, part)` over `total` things on the compute threads.
void share(int64_t total, int64_t parts, const auto& work) {
  sluice::parallel(parts,
                   [&](int64_t part) { work(boundary(total, part, parts), boundary(total, part + 1, parts), part); });
}

/// `count` sums, to which `add(first, end, sums)` adds for each share of `total` things. The shares are added in order.
template <class Sum>
std::vector<Sum> sum_shares(int64_t total, int64_t parts, int64_t count, const auto& add) {
  const int64_t pitch = count + 16;  // so that threads share no cache line
  std::vector<Sum> sums(parts * pitch);
  share(total, parts, [&](int64_t first, int64_t end, int64_t part) { add(first, end, &sums[part * pitch]); });
  for (int64_t part = 1; part < parts; ++part)
    std::transform(&sums[0], &sums[count], &sums[part * pitch], &sums[0], std::plus());
  sums.resize(count);
  return sums;
}

/// Runs the products side by side. How they are shared out has no effect on their results.
void multiply(std::span<const Product> products, int threads);

/// Without wide vectors, or beside MKL on the processors that it is tuned for, these kernels would lose.
bool has_wide_vectors();
bool is_intel();

}  // namespace kernels
