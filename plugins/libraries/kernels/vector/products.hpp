// Matrix products and convolutions. One factor is broadcast from where it lies, so only the other is ever repacked.
#pragma once

#include "epilogue.hpp"

namespace kernels {
namespace {

constexpr int64_t panel = int64_t{panel_vectors} * lanes;
/// A packed block of weights takes a quarter of a megabyte, which stays in the second-level cache.
constexpr int64_t block_depth = 65536 / panel;
constexpr int64_t block_pixels = 256;
constexpr int max_rows = 8;
constexpr int64_t line = 16;  ///< floats in a cache line

/// As many rows of accumulators as the registers hold.
constexpr int rows_for(int vectors) { return vectors == panel_vectors ? 6 : max_rows; }

template <int Rows, int Vectors>
struct Tile {
  Vec sums[Rows][Vectors];

  [[gnu::always_inline]] void each(const auto& visit) {
#pragma GCC unroll 8
    for (int64_t r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
      for (int64_t v = 0; v < Vectors; ++v) visit(sums[r][v], r, v);
    }
  }
  [[gnu::always_inline]] void add(const float* const (&sources)[Rows], int64_t at, const float* packed) {
    Vec row[Vectors];
#pragma GCC unroll 4
    for (int64_t v = 0; v < Vectors; ++v) row[v] = load(packed + (v * lanes));
    each([&](Vec& sum, int64_t r, int64_t v) { sum += sources[r][at] * row[v]; });
  }
};

/// Rows `first` to `end` of the weights, `columns` wide from `column`, as dense rows of `pitch` floats.
inline void pack_floats(const Weights& w, int64_t first, int64_t end, int64_t column, int64_t columns, int64_t pitch,
                        float* packed) {
  const bool transposed = w.row_stride == 1 && w.column_stride != 1;
  for (int64_t k = first, rows = 0; k < end; k += rows, packed += rows * pitch) {
    const float* from =
        as<float>(w.data) + w.block_offsets[k / w.block] + (k % w.block * w.row_stride) + (column * w.column_stride);
    rows = least(end - k, w.block - (k % w.block));
    for (int64_t c = 0; transposed && c < columns; c += lanes) {
      for (int64_t r = 0; r < rows; r += lanes) {
        transpose(from + (c * w.column_stride) + r, w.column_stride, columns - c, Part(rows - r),
                  packed + (r * pitch) + c, pitch, Part());
      }
    }
    for (int64_t r = 0; !transposed && r < rows; ++r, from += w.row_stride) {
      float* to = packed + (r * pitch);
      if (w.column_stride == 1) {
        for (int64_t c = 0; c < columns; c += lanes) store(to + c, Part(columns - c).load(from + c));
      } else {
        for (int64_t c = 0; c < pitch; ++c) to[c] = c < columns ? from[c * w.column_stride] : 0;
      }
    }
  }
}

/// What the tiles of one packed block share.
struct Block {
  const Product& product;
  int64_t column;
  int64_t columns;
  int64_t first_row;
  int64_t end_row;
  const float* packed;
};

/// Where the next tile starts among a class's pixels.
struct Cursor {
  int64_t item;
  int64_t pixel;

  Cursor next(const PixelClass& pixels) const {
    return pixel + 1 < pixels.pixel_count ? Cursor{item, pixel + 1} : Cursor{item + 1, 0};
  }
};

/// Each row's source, and its offset in the target.
template <int Rows, class T>
[[gnu::always_inline]] inline void place_tile(const Block& block, const PixelClass& pixels, Cursor& cursor,
                                              const T* (&sources)[Rows], int64_t (&targets)[Rows]) {
  const Product& p = block.product;
  Cursor at = cursor;
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r, at = at.next(pixels)) {
    sources[r] = as<T>(p.source) + (at.item * p.source_item_stride) + pixels.pixels[at.pixel].source;
    targets[r] = (at.item * p.target_item_stride) + pixels.pixels[at.pixel].target + block.column;
  }
  cursor = at;
}

/// Asks for the tile's places in the target, and in any residual, long before they are needed.
template <int Rows, int Vectors>
[[gnu::always_inline]] inline void prefetch_targets(const Product& p, const int64_t (&targets)[Rows]) {
  const auto ask = [&](Values values) {
    with_type(values, [&]<class T>() {
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) {
        for (int c = 0; c < Vectors * lanes; c += 64 / sizeof(T)) __builtin_prefetch(as<T>(values) + targets[r] + c, 1);
      }
    });
  };
  ask(p.target);
  if (p.epilogue != nullptr && p.epilogue->residual) ask(p.epilogue->residual);
}

/// Through the stack, since a copy of every activation for every size of tile would swamp the instruction cache.
template <int Rows, int Vectors>
[[gnu::always_inline]] inline void finish_tile(const Block& block, Tile<Rows, Vectors>& tile,
                                               const int64_t (&targets)[Rows]) {
  constexpr int64_t pitch = int64_t{Vectors} * lanes;
  alignas(64) float sums[Rows * pitch];
  tile.each([&](Vec& sum, int64_t r, int64_t v) { store(sums + (r * pitch) + (v * lanes), sum); });
  finish({sums, pitch, targets, Rows, block.column, block.columns}, *block.product.epilogue, block.product.target);
}

template <int Rows, int Vectors>
[[gnu::noinline]] void multiply_tile(const Block& block, const PixelClass& pixels, Cursor& at) {
  const Product& p = block.product;
  const float* sources[Rows];
  int64_t targets[Rows];
  place_tile(block, pixels, at, sources, targets);
  auto* const target = as<float>(p.target);
  const Part last(block.columns - (int64_t{Vectors - 1} * lanes));
  const auto read = [&](const float* row, int64_t v) {
    return v + 1 < Vectors ? load(row + (v * lanes)) : last.load(row + (v * lanes));
  };
  Tile<Rows, Vectors> tile;
  if (block.first_row > 0 || p.adds) {
    tile.each([&](Vec& sum, int64_t r, int64_t v) { sum = read(target + targets[r], v); });
  } else {
    tile.each(
        [&](Vec& sum, int64_t /*r*/, int64_t v) { sum = p.bias != nullptr ? read(p.bias + block.column, v) : Vec{}; });
  }
  const int64_t step = p.step;
  // Each tile asks for what the next will read, which would otherwise come from memory while the processor waits.
  constexpr int64_t pitch = int64_t{Vectors} * lanes;
  const int64_t to_next_tile = Rows * (sources[least(Rows - 1, 1)] - sources[0]);
  prefetch_targets<Rows, Vectors>(p, targets);
  for (const Segment* s = pixels.segments; s != pixels.segments + pixels.segment_count; ++s) {
    const int64_t first = most(s->first_row, block.first_row);
    const int64_t count = least(s->first_row + s->length, block.end_row) - first;
    if (count <= 0) continue;
    const float* row = block.packed + ((first - block.first_row) * Vectors * lanes);
    const float* const end = row + (count * Vectors * lanes);
    int64_t source = s->source + ((first - s->first_row) * step);
    const auto add_row = [&] {
      tile.add(sources, source, row);
      row += pitch;
      source += step;
    };
    while (step == 1 && end - row >= line * pitch) {
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) prefetch(sources[r], source + to_next_tile);
#pragma GCC unroll 2
      for (int k = 0; k < line; ++k) add_row();
    }
    while (step != 1 && row != end) {
      prefetch(sources[0], source + (2 * line));
      add_row();
    }
    while (row != end) add_row();
  }
  if (p.epilogue != nullptr && block.end_row == p.weights.depth) {
    finish_tile(block, tile, targets);
    return;
  }
  tile.each([&](Vec& sum, int64_t r, int64_t v) {
    v + 1 < Vectors ? store(target + targets[r] + (v * lanes), sum)
                    : last.store(target + targets[r] + (v * lanes), sum);
  });
}

/// Splits `count` rows into tiles of nearly equal height, since a low tile runs below the peak.
template <int Vectors>
void in_tiles(int64_t count, const auto& run) {
  constexpr int tallest = rows_for(Vectors);
  while (count > 0) {
    const int64_t rows = count > 2 * tallest ? tallest : count > tallest ? (count + 1) / 2 : count;
    with_constant<tallest>(rows, run);
    count -= rows;
  }
}

/// Calls `run.template operator()<Rows>(pixels, cursor)` for each tile.
template <int Vectors>
void in_pixel_tiles(const Product& p, int64_t first_item, int64_t end_item, const auto& run) {
  // Each class passes over the same few images in turn, while they are still in the cache.
  const int64_t items_at_once = p.class_count == 1 ? p.items : most(1, 98304 / p.source_item_stride);
  for (int64_t item = first_item; item < end_item; item += items_at_once) {
    for (const PixelClass* pixels = p.classes; pixels != p.classes + p.class_count; ++pixels) {
      Cursor at{item, 0};
      in_tiles<Vectors>(least(items_at_once, end_item - item) * pixels->pixel_count,
                        [&]<int Rows>() { run.template operator()<Rows>(*pixels, at); });
    }
  }
}

inline void multiply_floats(const Product& p, int64_t column, int64_t first_item, int64_t end_item, float* scratch) {
  const int64_t columns = least(panel, p.weights.width - column);
  with_constant<panel_vectors>((columns + lanes - 1) / lanes, [&]<int Vectors>() {
    constexpr int64_t pitch = int64_t{Vectors} * lanes;
    const Weights& w = p.weights;
    for (int64_t row = 0; row < w.depth; row += block_depth) {
      const float* packed = w.packed != nullptr ? w.packed + (column * w.depth) + (row * pitch) : scratch;
      const Block block{p, column, columns, row, least(row + block_depth, w.depth), packed};
      if (w.packed == nullptr) pack_floats(w, row, block.end_row, column, columns, pitch, scratch);
      in_pixel_tiles<Vectors>(p, first_item, end_item, [&]<int Rows>(const PixelClass& pixels, Cursor& at) {
        multiply_tile<Rows, Vectors>(block, pixels, at);
      });
    }
  });
}

/// An input pixel and the packed gradient row that it meets.
struct Pair {
  int32_t source;
  int32_t packed;
};

template <int Rows, int Vectors>
[[gnu::noinline]] void correlate_tile(const float* input, const int64_t* row_sources, const Pair* pairs,
                                      const Pair* end, const float* packed, float* sums, bool fresh) {
  const float* sources[Rows];
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) sources[r] = input + row_sources[r];
  Tile<Rows, Vectors> tile;
  tile.each([&](Vec& sum, int64_t /*r*/, int64_t /*v*/) { sum = Vec{}; });
  for (; pairs != end; ++pairs) {
    prefetch(sources[0], pairs->source + (2 * line));
    tile.add(sources, pairs->source, packed + pairs->packed);
  }
  // Each block is summed apart before it is added, which keeps the rounding error of a long sum small.
  tile.each([&](Vec& sum, int64_t r, int64_t v) {
    float* place = sums + (((r * Vectors) + v) * lanes);
    store(place, fresh ? sum : sum + load(place));
  });
}

template <int Vectors>
void correlate_block(const Correlation& c, int64_t first, int64_t count, const float* packed, float* sums, bool fresh) {
  const float* input = c.input + (first / c.pixels * c.input_item_stride);
  Pair pairs[block_pixels];
  for (const TapGroup* group = c.groups; group != c.groups + c.group_count; ++group) {
    Pair* end = pairs;
    for (int64_t i = 0, image = 0, pixel = first % c.pixels; i < count; image += c.input_item_stride, pixel = 0) {
      for (; pixel < c.pixels && i < count; ++pixel, ++i) {
        *end = {static_cast<int32_t>(image + group->pixel_sources[pixel]), static_cast<int32_t>(i * Vectors * lanes)};
        end += group->pixel_sources[pixel] >= 0 ? 1 : 0;
      }
    }
    const int64_t* row_sources = group->row_sources;
    in_tiles<Vectors>(group->row_count, [&]<int Rows>() {
      correlate_tile<Rows, Vectors>(input, row_sources, pairs, end, packed, sums, fresh);
      row_sources += Rows;
      sums += int64_t{Rows} * Vectors * lanes;
    });
  }
}

inline void correlate(const Correlation& c, int64_t column, int64_t first_item, int64_t end_item, float* out,
                      float* totals, float* scratch) {
  const int64_t columns = least(panel, c.width - column);
  float* sums = scratch + (block_depth * panel);
  with_constant<panel_vectors>((columns + lanes - 1) / lanes, [&]<int Vectors>() {
    constexpr int64_t pitch = int64_t{Vectors} * lanes;
    Vec total[Vectors] = {};
    for (int64_t first = first_item * c.pixels; first < end_item * c.pixels; first += block_pixels) {
      const int64_t count = least(block_pixels, (end_item * c.pixels) - first);
      Vec subtotal[Vectors] = {};
      for (int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 4
        for (int64_t v = 0; v < Vectors; ++v) {
          const Vec value =
              Part(columns - (v * lanes)).load(c.gradient + ((first + i) * c.width) + column + (v * lanes));
          store(scratch + (i * pitch) + (v * lanes), value);
          subtotal[v] += value;
        }
      }
      for (int v = 0; v < Vectors; ++v) total[v] += subtotal[v];
      correlate_block<Vectors>(c, first, count, scratch, sums, first == first_item * c.pixels);
    }
    for (int64_t at = 0; at < columns; at += lanes) {
      Part(columns - at).store(totals + column + at, total[at / lanes]);
      for (int64_t row = 0; row < c.rows; row += lanes) {
        transpose(sums + (row * pitch) + at, pitch, c.rows - row, Part(columns - at),
                  out + ((column + at) * c.rows) + row, c.rows, Part(c.rows - row));
      }
    }
  });
}

}  // namespace
}  // namespace kernels
