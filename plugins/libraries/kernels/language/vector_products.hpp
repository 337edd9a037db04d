// Sums of matrix products. All terms pass through the same registers, so a thin one, such as an adapter's, costs only
// its multiplications.
#pragma once

#include "../vector/pair_products.hpp"
#include "routines.hpp"

namespace kernels {
namespace {

/// A block of packed rows stays in the second-level cache.
constexpr int64_t block_rows = 1600;
constexpr int most_pieces = 8;

/// The part of a term's left factor that meets some packed rows.
template <class Left>
struct Piece {
  const Left* left;
  int64_t pitch;
  int64_t depth;
};

template <class Left>
struct SumBlock {
  const ProductSum& sum;
  int64_t column;
  int64_t columns;
  const float* packed;
  Piece<Left> pieces[most_pieces] = {};
  int piece_count = 0;
  bool is_first = true;
  bool is_last = false;
};

/// As pack_pairs, for a left factor in float32.
template <class Right>
void pack_widened(const Weights& w, int64_t column, int64_t columns, int64_t pitch, float* packed) {
  const Right* data = as<Right>(w.data) + (column * w.column_stride);
  for (int64_t k = 0; w.column_stride == 1 && k < w.depth; ++k) {
    in_vectors(columns, [&](int64_t c, Part part) {
      store(packed + (k * pitch) + c, stream(part, data + (k * w.row_stride) + c, 16 * w.row_stride));
    });
  }
  for (int64_t c = 0; w.column_stride != 1 && c < columns; c += lanes) {
    in_vectors(w.depth, [&](int64_t k, Part part) {
      const auto row = [&](int64_t r) {
        return stream(part, data + ((c + r) * w.column_stride) + k, lanes * w.column_stride);
      };
      transpose(row, columns - c, part, packed + (k * pitch) + c, pitch, Part());
    });
  }
}

/// `partial` holds the tile's sums from block to block.
template <class Left, int Rows, int Vectors>
[[gnu::noinline]] void multiply_sum_tile(const SumBlock<Left>& block, int64_t first_row, float* partial) {
  constexpr int64_t pitch = int64_t{Vectors} * lanes;
  constexpr int64_t step = sizeof(Left) == sizeof(float) ? 1 : 2;
  const ProductSum& sum = block.sum;
  const Values target = sum.target + ((first_row * sum.pitch) + block.column);
  Tile<Rows, Vectors> tile;
  tile.each([&](Vec& value, int64_t r, int64_t v) {
    value = block.is_first ? Vec{} : load(partial + (r * pitch) + (v * lanes));
    __builtin_prefetch((target + ((r * sum.pitch) + (v * lanes))).data, 1);
  });
  const float* packed = block.packed;
  for (const Piece<Left>* piece = block.pieces; piece != block.pieces + block.piece_count; ++piece) {
    const Left* sources[Rows];
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) sources[r] = piece->left + ((first_row + r) * piece->pitch);
    const int64_t end = piece->depth;
    const int64_t to_next_tile = Rows * piece->pitch;
    int64_t at = 0;
    const auto add = [&] {
      if constexpr (step == 1) {
        tile.add(sources, at, packed);
      } else {
        add_pairs(tile, packed, lanes, [&](int64_t r) { return pair_at(sources[r] + at); });
      }
      packed += pitch;
    };
    while (end - at >= step * line) {
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) prefetch(sources[r], at + to_next_tile);
#pragma GCC unroll 2
      for (int k = 0; k < line; ++k, at += step) add();
    }
    for (; end - at >= step; at += step) add();
    if constexpr (step == 2) {
      if (at < end) {
        add_pairs(tile, packed, lanes, [&](int64_t r) { return uint32_t{sources[r][at]}; });
        packed += pitch;
      }
    }
  }
  if (!block.is_last) {
    tile.each([&](Vec& value, int64_t r, int64_t v) { store(partial + (r * pitch) + (v * lanes), value); });
    return;
  }
  const Part last(block.columns - (pitch - lanes));
  const float scale = sum.scale;
  const int64_t target_pitch = sum.pitch;
  Vec bias[Vectors];
#pragma GCC unroll 4
  for (int64_t v = 0; v < Vectors; ++v)
    bias[v] =
        sum.bias != nullptr ? (v + 1 < Vectors ? Part() : last).load(sum.bias + block.column + (v * lanes)) : Vec{};
  with_type(target, [&]<class T>() __attribute__((always_inline)) {
    tile.each([&](Vec& value, int64_t r, int64_t v) {
      (v + 1 < Vectors ? Part() : last)
          .store(as<T>(target) + (r * target_pitch) + (v * lanes), (value * scale) + bias[v]);
    });
  });
}

template <class Left>
void multiply_sum_of(const ProductSum& sum, int64_t column, Range rows, float* scratch) {
  constexpr int64_t step = sizeof(Left) == sizeof(float) ? 1 : 2;
  constexpr int64_t no_offset = 0;
  SumBlock<Left> block{sum, column, least(panel, sum.width - column), scratch};
  const int64_t vectors = (block.columns + lanes - 1) / lanes;
  const int64_t pitch = vectors * lanes;
  float* const partial = scratch + (block_rows * panel);
  const Term* term = sum.terms;
  for (int64_t done = 0; !block.is_last; block.is_first = false) {
    block.piece_count = 0;
    for (int64_t used = 0; !block.is_last && used < block_rows && block.piece_count < most_pieces;) {
      const int64_t depth = least(term->depth - done, (block_rows - used) * step);
      const Weights right{term->right + (done * term->row_stride),
                          &no_offset,
                          depth,
                          depth,
                          sum.width,
                          term->row_stride,
                          term->column_stride};
      with_type(right.data, [&]<class Right>() {
        (step == 1 ? pack_widened<Right> : pack_pairs<Right>)(right, column, block.columns, pitch,
                                                              scratch + (used * pitch));
      });
      block.pieces[block.piece_count++] = {as<Left>(term->left) + done, term->left_pitch, depth};
      used += (depth + step - 1) / step;
      done += depth;
      if (done < term->depth) continue;
      done = 0;
      block.is_last = ++term == sum.terms + sum.term_count;
    }
    with_constant<panel_vectors>(vectors, [&]<int Vectors>() {
      int64_t row = rows.first;
      in_tiles<Vectors>(rows.end - rows.first, [&]<int Rows>() {
        multiply_sum_tile<Left, Rows, Vectors>(block, row, partial + ((row - rows.first) * pitch));
        row += Rows;
      });
    });
  }
}

inline void multiply_sum(const ProductSum& sum, int64_t column, Range rows, float* scratch) {
  with_type(sum.terms[0].left, [&]<class Left>() { multiply_sum_of<Left>(sum, column, rows, scratch); });
}

}  // namespace
}  // namespace kernels
