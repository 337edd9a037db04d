// Matrix products that pass over the zeros in their left factor, as ReLU leaves them in activations and gradients.
// The other terms are added in the dense kernel's order, so the sums are the same.
#pragma once

#include "products.hpp"

namespace kernels {
namespace {

/// With one row at a time every multiplication needs a load, so the packed block must fit the nearest cache.
constexpr int row_vectors = 8;
constexpr int64_t mask_bits = 64;
constexpr int64_t rows_at_once = 256;

/// Bit k of masks[row] says whether source[row * row_stride + k * step] is other than zero. One stride is 1.
inline void find_nonzeros(const float* source, int64_t rows, int64_t row_stride, int64_t depth, int64_t step,
                          uint64_t* masks) {
  for (int64_t row = 0; step == 1 && row < rows; ++row) {
    uint64_t mask = 0;
    for (int64_t k = 0; k < depth; k += lanes)
      mask |= nonzero_lanes(Part(depth - k).load(source + (row * row_stride) + k)) << k;
    masks[row] = mask;
  }
  for (int64_t row = 0; step != 1 && row < rows; row += lanes) {
    const Part part(rows - row);
    Ints halves[2] = {};
    for (int64_t half = 0; half < 2; ++half) {
      Ints bits{};
      for (int64_t k = least(depth, 32 * (half + 1)) - 1; k >= 32 * half; --k)
        bits = (bits << 1) | ((part.load(source + (k * step) + row) != 0) & 1);
      halves[half] = bits;
    }
    for (int64_t i = 0; i < part.count(); ++i)
      masks[row + i] = static_cast<uint32_t>(halves[0][i]) | (uint64_t{static_cast<uint32_t>(halves[1][i])} << 32U);
  }
}

template <int Vectors>
bool is_finite(const float* packed, int64_t rows) {
  Tile<1, Vectors> zeros{};
  for (int64_t row = 0; row < rows; ++row)
    zeros.each(
        [&](Vec& sum, int64_t /*r*/, int64_t v) { sum += 0.0F * load(packed + (((row * Vectors) + v) * lanes)); });
  uint64_t others = 0;
  zeros.each([&](Vec& sum, int64_t /*r*/, int64_t /*v*/) { others |= nonzero_lanes(sum); });
  return others == 0;
}

template <int Vectors>
[[gnu::noinline]] void multiply_rows(const Block& block, int64_t first_item, int64_t items, const uint64_t* masks) {
  const Product p = block.product;
  const float* const packed = block.packed;
  const int64_t depth = block.end_row - block.first_row;
  // Zero times infinity or NaN is NaN, so then no term may be passed over.
  const uint64_t forced = is_finite<Vectors>(packed, depth) ? 0 : ~uint64_t{0} >> (mask_bits - depth);
  const Part last(block.columns - (int64_t{Vectors - 1} * lanes));
  for (int64_t i = 0; i < items; ++i) {
    const float* source = as<float>(p.source) + ((first_item + i) * p.source_item_stride) + (block.first_row * p.step);
    float* target = as<float>(p.target) + ((first_item + i) * p.target_item_stride) + block.column;
    const float* start = block.first_row > 0 ? target : p.bias != nullptr ? p.bias + block.column : nullptr;
    Vec sums[Vectors];
#pragma GCC unroll 8
    for (int64_t v = 0; v < Vectors; ++v)
      sums[v] = start == nullptr ? Vec{} : (v + 1 < Vectors ? Part() : last).load(start + (v * lanes));
    for (uint64_t left = masks[i] | forced; left != 0; left &= left - 1) {
      const int64_t k = __builtin_ctzll(left);
      const Vec factor = splat(source[k * p.step]);
#pragma GCC unroll 8
      for (int64_t v = 0; v < Vectors; ++v) sums[v] += factor * load(packed + (((k * Vectors) + v) * lanes));
    }
#pragma GCC unroll 8
    for (int64_t v = 0; v < Vectors; ++v) (v + 1 < Vectors ? Part() : last).store(target + (v * lanes), sums[v]);
  }
}

inline void multiply_sparse(const Product& p, int64_t first_column, int64_t end_column, int64_t first_item,
                            int64_t end_item, float* scratch) {
  uint64_t masks[rows_at_once];
  for (int64_t item = first_item; item < end_item; item += rows_at_once) {
    const int64_t items = least(rows_at_once, end_item - item);
    for (int64_t row = 0; row < p.weights.depth; row += mask_bits) {
      const int64_t end_row = least(row + mask_bits, p.weights.depth);
      find_nonzeros(as<float>(p.source) + (item * p.source_item_stride) + (row * p.step), items, p.source_item_stride,
                    end_row - row, p.step, masks);
      for (int64_t column = first_column; column < end_column; column += row_vectors * lanes) {
        const Block block{p, column, least(row_vectors * lanes, end_column - column), row, end_row, scratch};
        with_constant<row_vectors>((block.columns + lanes - 1) / lanes, [&]<int Vectors>() {
          pack_floats(p.weights, row, end_row, column, block.columns, int64_t{Vectors} * lanes, scratch);
          multiply_rows<Vectors>(block, item, items, masks);
        });
      }
    }
  }
}

}  // namespace
}  // namespace kernels
