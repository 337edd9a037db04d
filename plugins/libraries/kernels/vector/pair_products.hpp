// Products of bfloat16 values, summed in float32. The instruction multiplies two neighbours along the depth at once, so
// the packed factor holds a pair in each lane. Weights are rounded as they are packed.
#pragma once

#include "products.hpp"

namespace kernels {
namespace {

inline uint32_t pair_at(const Bfloat16* from) {
  uint32_t pair = 0;
  __builtin_memcpy(&pair, from, sizeof pair);
  return pair;
}

/// Adds `factor(r)` times the vectors that begin `pitch` floats apart at `packed`, for each row r.
template <int Rows, int Vectors>
[[gnu::always_inline]] inline void add_pairs(Tile<Rows, Vectors>& tile, const float* packed, int64_t pitch,
                                             const auto& factor) {
  Words row[Vectors];
#pragma GCC unroll 4
  for (int64_t v = 0; v < Vectors; ++v) row[v] = Words(load(packed + (v * pitch)));
  tile.each([&](Vec& sum, int64_t r, int64_t v) { sum = add_pair_products(sum, Words{} + factor(r), row[v]); });
}

/// All rows of the weights, `columns` wide from `column`, as dense rows of `pitch` pairs. One of their strides is 1.
template <class Weight>
void pack_pairs(const Weights& given, int64_t column, int64_t columns, int64_t pitch, float* packed) {
  const Weights w = given;
  const Weight* data = as<Weight>(w.data) + (column * w.column_stride);
  if (w.column_stride != 1) {
    for (int64_t c = 0; c < columns; c += lanes) {
      for (int64_t k = 0; k < w.depth; k += 2 * lanes) {
        const auto pairs = [&](int64_t r) {
          const Weight* from = data + ((c + r) * w.column_stride) + k;
          prefetch(from, lanes * w.column_stride);
          prefetch(from + lanes, lanes * w.column_stride);
          return Vec(in_pairs(Part(w.depth - k).bits(from), Part(most(w.depth - k - lanes, 0)).bits(from + lanes)));
        };
        transpose(pairs, columns - c, Part((w.depth - k + 1) / 2), packed + (k / 2 * pitch) + c, pitch, Part());
      }
    }
    return;
  }
  constexpr int64_t rows_ahead = 16;
  int64_t block = 0;
  int64_t row = 0;
  const auto next_row = [&] {
    const Weight* from = data + w.block_offsets[block] + (row * w.row_stride);
    if (++row == w.block) {
      row = 0;
      ++block;
    }
    for (int64_t c = 0; c < columns; c += line) prefetch(from + c, rows_ahead * w.row_stride);
    return from;
  };
  for (int64_t k = 0; k < w.depth; k += 2, packed += pitch) {
    const Weight* even = next_row();
    const Weight* odd = k + 1 < w.depth ? next_row() : nullptr;
    in_vectors(columns, [&](int64_t c, Part part) {
      store(packed + c, Vec(paired(part.bits(even + c), odd != nullptr ? part.bits(odd + c) : Halves{})));
    });
  }
}

template <int Rows, int Vectors>
[[gnu::noinline]] void multiply_pair_tile(const Block& block, const PixelClass& pixels, Cursor& cursor) {
  const Product& p = block.product;
  const Bfloat16* sources[Rows];
  int64_t targets[Rows];
  place_tile(block, pixels, cursor, sources, targets);
  const Part last(block.columns - (int64_t{Vectors - 1} * lanes));
  const auto part = [&](int64_t v) { return v + 1 < Vectors ? Part() : last; };
  const Values target = p.target;
  Tile<Rows, Vectors> tile;
  prefetch_targets<Rows, Vectors>(p, targets);
  tile.each([&](Vec& sum, int64_t /*r*/, int64_t v) {
    sum = p.bias != nullptr ? part(v).load(p.bias + block.column + (v * lanes)) : Vec{};
  });
  constexpr int64_t pitch = int64_t{Vectors} * lanes;
  const int64_t to_next_tile = Rows * (sources[least(Rows - 1, 1)] - sources[0]);
  for (const Segment* s = pixels.segments; s != pixels.segments + pixels.segment_count; ++s) {
    const float* row = block.packed + (s->first_row / 2 * pitch);
    int64_t at = s->source;
    const int64_t end = at + s->length;
    const auto add = [&](int64_t taken, const auto& factor) {
      add_pairs(tile, row, lanes, factor);
      row += pitch;
      at += taken;
    };
    const auto whole = [&](int64_t r) { return pair_at(sources[r] + at); };
    // A segment may begin or end within a pair.
    if (s->first_row % 2 != 0) add(1, [&](int64_t r) { return uint32_t{sources[r][at]} << 16U; });
    while (end - at >= 2 * line) {
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) prefetch(sources[r], at + to_next_tile);
#pragma GCC unroll 2
      for (int k = 0; k < line; ++k) add(2, whole);
    }
    while (end - at >= 2) add(2, whole);  // NOLINT(bugprone-infinite-loop): `add` moves `at` on
    if (at < end) add(1, [&](int64_t r) { return uint32_t{sources[r][at]}; });
  }
  if (p.epilogue != nullptr) {
    finish_tile(block, tile, targets);
    return;
  }
  with_type(target, [&]<class T>() {
    tile.each([&](Vec& sum, int64_t r, int64_t v) { part(v).store(as<T>(target) + targets[r] + (v * lanes), sum); });
  });
}

inline void pack(const Weights& w, bool in_pairs, int64_t column, float* packed) {
  const int64_t columns = least(panel, w.width - column);
  const int64_t pitch = (columns + lanes - 1) / lanes * lanes;
  if (in_pairs) {
    with_type(w.data, [&]<class T>() { pack_pairs<T>(w, column, columns, pitch, packed); });
  } else {
    pack_floats(w, 0, w.depth, column, columns, pitch, packed);
  }
}

/// The whole depth is packed at once, since a partial sum in the target would be rounded.
inline void multiply_pairs(const Product& p, int64_t column, int64_t first_item, int64_t end_item, float* scratch) {
  const Weights& w = p.weights;
  if (w.packed == nullptr) pack(w, true, column, scratch);
  const float* packed = w.packed != nullptr ? w.packed + (column * w.packed_rows(true)) : scratch;
  const Block block{p, column, least(panel, w.width - column), 0, w.depth, packed};
  with_constant<panel_vectors>((block.columns + lanes - 1) / lanes, [&]<int Vectors>() {
    in_pixel_tiles<Vectors>(p, first_item, end_item, [&]<int Rows>(const PixelClass& pixels, Cursor& at) {
      multiply_pair_tile<Rows, Vectors>(block, pixels, at);
    });
  });
}

// In a weight's gradient the depth runs over pixels, so both factors are packed: in strips, each a vector wide, whose
// lanes hold the values of two pixels.
constexpr int64_t strip_pixels = 256;
constexpr int64_t strip_pitch = (strip_pixels / 2 + 1) * lanes;  ///< odd, or the strips would share their cache sets
constexpr int64_t strips_scratch = (PairCorrelation::most_outputs / lanes + panel_vectors) * strip_pitch;

/// `columns` values from each of the `count` offsets. It asks for those that lie `ahead`.
inline void pack_strips(const Bfloat16* values, const int64_t* offsets, int64_t count, int64_t columns, int64_t ahead,
                        float* packed) {
  for (int64_t i = 0; i < count; i += 2, packed += lanes) {
    const Bfloat16* even = values + offsets[i];
    const Bfloat16* odd = i + 1 < count ? values + offsets[i + 1] : nullptr;
    in_vectors(columns, [&](int64_t c, Part part) {
      if (ahead != 0) prefetch(((c / lanes) % 2 == 0 || odd == nullptr ? even : odd) + c, ahead);
      const Words pairs = paired(part.bits(even + c), odd != nullptr ? part.bits(odd + c) : Halves{});
      store(packed + (c / lanes * strip_pitch), Vec(pairs));
    });
  }
}

/// Rows of `sums`, from neighbouring lanes of the strip `left` and from whole strips at `right`.
template <int Rows, int Vectors>
[[gnu::noinline]] void correlate_pair_tile(const float* left, const float* right, int64_t pairs, float* sums,
                                           int64_t pitch, Part last, bool adds) {
  Tile<Rows, Vectors> tile;
  tile.each([&](Vec& sum, int64_t r, int64_t v) {
    sum = Vec{};
    __builtin_prefetch(sums + (r * pitch) + (v * lanes), 1);
  });
#pragma GCC unroll 2
  for (int64_t at = 0; at < pairs * lanes; at += lanes) {
    add_pairs(tile, right + at, strip_pitch,
              [&](int64_t r) { return pair_at(reinterpret_cast<const Bfloat16*>(left + at + r)); });
  }
  tile.each([&](Vec& sum, int64_t r, int64_t v) {
    const Part part = v + 1 < Vectors ? Part() : last;
    float* place = sums + (r * pitch) + (v * lanes);
    part.store(place, adds ? sum + part.load(place) : sum);
  });
}

/// Some pixels of one class, whose gradients are packed.
struct Strips {
  int64_t sources[strip_pixels];
  int64_t count;
  int64_t outputs;
  float* gradients;
  bool adds;
};

/// `columns` of each output's sums, from the values at `source`. The panels are of nearly equal width.
inline void correlate_strips(const Strips& strips, const Bfloat16* source, int64_t columns, float* sums,
                             int64_t pitch) {
  float* packed = strips.gradients + ((strips.outputs + lanes - 1) / lanes * strip_pitch);
  for (int64_t c = 0, width = 0; c < columns; c += width) {
    const int64_t left = (columns - c + lanes - 1) / lanes;
    const int64_t panels = (left + panel_vectors - 1) / panel_vectors;
    const int64_t vectors = (left + panels - 1) / panels;
    width = least(vectors * lanes, columns - c);
    pack_strips(source + c, strips.sources, strips.count, width, 0, packed);
    // The source was saved in the forward pass, and so comes from memory. The tiles ask for the next panel of it.
    const int64_t to_next_pixels = strips.count > 0 ? strips.sources[strips.count - 1] - strips.sources[0] : 0;
    const int64_t next = c + width < columns ? c + width : to_next_pixels;
    const int64_t for_each_output = (strips.count + strips.outputs - 1) / strips.outputs;
    with_constant<panel_vectors>(vectors, [&]<int Vectors>() {
      for (int64_t output = 0; output < strips.outputs;) {
        in_tiles<Vectors>(least(lanes, strips.outputs - output), [&]<int Rows>() {
          for (int64_t i = output * for_each_output; i < least((output + Rows) * for_each_output, strips.count); ++i) {
            for (int64_t at = 0; at < width; at += 2 * line) prefetch(source, strips.sources[i] + next + at);
          }
          correlate_pair_tile<Rows, Vectors>(strips.gradients + (output / lanes * strip_pitch) + (output % lanes),
                                             packed, (strips.count + 1) / 2, sums + (output * pitch) + c, pitch,
                                             Part(width - (int64_t{Vectors - 1} * lanes)), strips.adds);
          output += Rows;
        });
      }
    });
  }
}

inline void correlate_pairs(const PairCorrelation& c, Range items, Range outputs, Range depth, float* scratch) {
  const auto clipped = [&](const Segment& s) {
    return Range{most(s.first_row, depth.first), least(s.first_row + s.length, depth.end)};
  };
  if (outputs.first == outputs.end) return;
  Strips strips;
  strips.outputs = outputs.end - outputs.first;
  strips.gradients = scratch;
  for (const PixelClass* pixels = c.classes; pixels != c.classes + c.class_count; ++pixels) {
    const Segment* const end = pixels->segments + pixels->segment_count;
    bool is_needed = false;
    for (const Segment* s = pixels->segments; s != end; ++s) is_needed |= clipped(*s).first < clipped(*s).end;
    int64_t left = (items.end - items.first) * pixels->pixel_count;
    Cursor at{items.first, 0};
    strips.adds = c.adds;
    // A class without pixels takes one round too, which writes its zeros.
    for (int64_t rounds = most(1, (left + strip_pixels - 1) / strip_pixels); is_needed && rounds > 0; --rounds) {
      strips.count = least(left, ((left + rounds - 1) / rounds + 1) / 2 * 2);
      left -= strips.count;
      int64_t gradients[strip_pixels];
      for (int64_t i = 0; i < strips.count; ++i, at = at.next(*pixels)) {
        strips.sources[i] = (at.item * c.source_item_stride) + pixels->pixels[at.pixel].source;
        gradients[i] = (at.item * c.gradient_item_stride) + pixels->pixels[at.pixel].target;
      }
      const int64_t ahead = strips.count > 8 ? gradients[8] - gradients[0] : 0;
      pack_strips(c.gradient + outputs.first, gradients, strips.count, strips.outputs, ahead, scratch);
      for (const Segment* s = pixels->segments; s != end; ++s) {
        const Range rows = clipped(*s);
        correlate_strips(strips, c.source + s->source + (rows.first - s->first_row), rows.end - rows.first,
                         c.sums + (outputs.first * c.pitch) + rows.first, c.pitch);
      }
      strips.adds = true;
    }
  }
}

}  // namespace
}  // namespace kernels
