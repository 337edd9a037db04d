// A vector as wide as the instruction set that this file is being compiled for.
//
// Everything in this folder has internal linkage and calls nothing out of line from the standard library. Otherwise
// the linker could hand a function that was compiled for AVX-512 to code that must run anywhere.
#pragma once

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#include <utility>

#include "../routines.hpp"

namespace kernels {
namespace {

#if defined(__AVX512F__)
constexpr int lanes = 16;
constexpr int panel_vectors = 4;
constexpr const char* instruction_set = "avx512";
#elif defined(__AVX2__)
constexpr int lanes = 8;
constexpr int panel_vectors = 2;
constexpr const char* instruction_set = "avx2";
#else
constexpr int lanes = 4;
constexpr int panel_vectors = 2;
constexpr const char* instruction_set = "baseline";
#endif

using Vec = float __attribute__((vector_size(lanes * sizeof(float))));
using Ints = int32_t __attribute__((vector_size(lanes * sizeof(int32_t))));
using Words = uint32_t __attribute__((vector_size(lanes * sizeof(uint32_t))));
using Bytes = uint8_t __attribute__((vector_size(lanes)));

inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
inline int64_t most(int64_t a, int64_t b) { return a > b ? a : b; }
inline Vec splat(float value) { return value - Vec{}; }

template <int... Lane>
Ints numbered(std::integer_sequence<int, Lane...> /*lanes*/) {
  return Ints{Lane...};
}
inline Ints lane_numbers() { return numbered(std::make_integer_sequence<int, lanes>()); }

/// Calls `run.template operator()<N>()` for the N from 1 to Most that equals `count`.
template <int Most>
void with_constant(int64_t count, const auto& run) {
  if constexpr (Most > 1) {
    if (count < Most) {
      with_constant<Most - 1>(count, run);
      return;
    }
  }
  run.template operator()<Most>();
}

/// Loads and stores that touch only the first `count` lanes. The others load as zero.
class Part {
 public:
  explicit Part(int64_t count = lanes) : count_(least(count, lanes)) {}
  int64_t count() const { return count_; }
  Vec only(Vec value) const { return lane_numbers() < static_cast<int32_t>(count_) ? value : Vec{}; }

#if defined(__AVX512F__)
  Vec load(const float* from) const { return _mm512_maskz_loadu_ps(mask(), from); }
  void store(float* to, Vec value) const { _mm512_mask_storeu_ps(to, mask(), value); }
  Ints load(const uint8_t* from) const {
    return Ints(_mm512_maskz_cvtepu8_epi32(mask(), _mm_maskz_loadu_epi8(mask(), from)));
  }
  void store(uint8_t* to, Ints value) const { _mm512_mask_cvtepi32_storeu_epi8(to, mask(), __m512i(value)); }

 private:
  __mmask16 mask() const { return static_cast<__mmask16>((1U << count_) - 1); }
#else
  Vec load(const float* from) const { return read<Vec>(from); }
  void store(float* to, Vec value) const { write(to, value); }
  Ints load(const uint8_t* from) const { return __builtin_convertvector(read<Bytes>(from), Ints); }
  void store(uint8_t* to, Ints value) const { write(to, __builtin_convertvector(value, Bytes)); }

 private:
  template <class Whole, class Element>
  Whole read(const Element* from) const {
    Whole whole;
    if (count_ == lanes) [[likely]] {
      __builtin_memcpy(&whole, from, sizeof whole);
      return whole;
    }
    Whole part{};
#if defined(__AVX2__)
    if constexpr (sizeof(Element) == sizeof(float))
      return _mm256_maskload_ps(from, __m256i(lane_numbers() < static_cast<int32_t>(count_)));
#endif
    for (int64_t i = 0; i < lanes - 1; ++i) {
      if (i < count_) part[i] = from[i];
    }
    return part;
  }
  template <class Whole, class Element>
  void write(Element* to, Whole value) const {
    if (count_ == lanes) [[likely]] {
      __builtin_memcpy(to, &value, sizeof value);
      return;
    }
    for (int64_t i = 0; i < lanes - 1; ++i) {
      if (i < count_) to[i] = value[i];
    }
  }
#endif

  int64_t count_;
};

inline Vec load(const float* from) {
  Vec value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}
inline void store(float* to, Vec value) { __builtin_memcpy(to, &value, sizeof value); }

/// Calls `visit(index, part)` for each vector of `count` values. Only the last call's part can be short.
[[gnu::always_inline]] inline void in_vectors(int64_t count, const auto& visit) {
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) visit(i, Part());
  if (i < count) visit(i, Part(count - i));
}

/// Asks for the place `ahead` values on, which may lie outside the array.
inline void prefetch(const float* from, int64_t ahead) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(from) + (ahead * sizeof(float))), 0, 2);
}
/// A load for loops whose order the processor does not foresee.
inline Vec stream(Part part, const float* from, int64_t ahead) {
  prefetch(from, ahead);
  return part.load(from);
}

/// Joins the lanes with `join`, in halves.
template <int Span = lanes / 2, int... Lane>
float fold(Vec value, const auto& join, std::integer_sequence<int, Lane...> all) {
  value = join(value, __builtin_shufflevector(value, value, (Lane ^ Span)...));
  if constexpr (Span > 1) return fold<Span / 2>(value, join, all);
  return value[0];
}
inline float sum_of(Vec value) {
  return fold(value, [](Vec a, Vec b) { return a + b; }, std::make_integer_sequence<int, lanes>());
}
inline float highest_of(Vec value) {
  return fold(value, [](Vec a, Vec b) { return a > b ? a : b; }, std::make_integer_sequence<int, lanes>());
}

inline void add_to(double* sums, Part part, Vec value) {
  float values[lanes];
  store(values, value);
  if (part.count() == lanes) {
#pragma omp simd
    for (int i = 0; i < lanes; ++i) sums[i] += values[i];
  } else {
    for (int i = 0; i < lanes - 1 && i < part.count(); ++i) sums[i] += values[i];
  }
}

/// Bit i is set if lane i is other than zero, NaN included.
inline uint64_t nonzero_lanes(Vec value) {
#if defined(__AVX512F__)
  return _mm512_cmp_ps_mask(value, Vec{}, _CMP_NEQ_UQ);
#elif defined(__AVX2__)
  return _mm256_movemask_ps(_mm256_cmp_ps(value, Vec{}, _CMP_NEQ_UQ));
#else
  const Ints bits = (value != 0) & Ints{1, 2, 4, 8};
  return bits[0] | bits[1] | bits[2] | bits[3];
#endif
}

template <int From, int... Lane>
Vec interleave(Vec a, Vec b, std::integer_sequence<int, Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (From + (Lane / 2) + (Lane % 2 * lanes))...);
}

/// to[c * to_stride + r] = from[r * from_stride + c], for up to a vector's worth of rows and of columns.
/// Each row of `to` is written as far as `written`, with zeros past `rows`.
inline void transpose(const float* from, int64_t from_stride, int64_t rows, Part columns, float* to, int64_t to_stride,
                      Part written) {
  Vec block[lanes];
#pragma GCC unroll 16
  for (int r = 0; r < lanes; ++r) block[r] = r < rows ? columns.load(from + (r * from_stride)) : Vec{};
#pragma GCC unroll 4
  for (int span = 1; span < lanes; span *= 2) {  // that many perfect shuffles are a transposition
    Vec next[lanes];
#pragma GCC unroll 8
    for (int64_t r = 0; r < lanes / 2; ++r) {
      next[2 * r] = interleave<0>(block[r], block[r + (lanes / 2)], std::make_integer_sequence<int, lanes>());
      next[(2 * r) + 1] =
          interleave<lanes / 2>(block[r], block[r + (lanes / 2)], std::make_integer_sequence<int, lanes>());
    }
#pragma GCC unroll 16
    for (int r = 0; r < lanes; ++r) block[r] = next[r];
  }
#pragma GCC unroll 16
  for (int c = 0; c < lanes; ++c) {
    if (c < columns.count()) written.store(to + (c * to_stride), block[c]);
  }
}

}  // namespace
}  // namespace kernels
