// The transforms of Winograd's F(4x4, 3x3): 36 multiplications for a tile of 4x4 outputs, where there would be 144.
#pragma once

#include <initializer_list>

#include "epilogue.hpp"

namespace kernels {
namespace {

template <int Rows, int Columns>
struct Table {
  float at[Rows][Columns];

  consteval Table<Columns, Rows> transposed() const {
    Table<Columns, Rows> other{};
    for (int i = 0; i < Rows * Columns; ++i) other.at[i % Columns][i / Columns] = at[i / Columns][i % Columns];
    return other;
  }
};

/// Where the polynomials are evaluated, besides at infinity. These round less than the usual 0, 1 and 2.
constexpr double points[5] = {0, 0.625, -0.625, 1.5, -1.5};

/// Evaluates a polynomial with `Terms` coefficients. With `divided`, by the denominators of Lagrange's interpolation.
template <int Terms>
consteval Table<6, Terms> evaluation(bool divided) {
  Table<6, Terms> table{};
  for (int j = 0; j < 5; ++j) {
    double power = 1;
    for (int other = 0; other < 5; ++other) power /= divided && other != j ? points[j] - points[other] : 1;
    for (int k = 0; k < Terms; ++k, power *= points[j]) table.at[j][k] = static_cast<float>(power);
  }
  table.at[5][Terms - 1] = 1;
  return table;
}

/// Row j has the coefficients of the product of (x - point) over all other finite points.
consteval Table<6, 6> interpolation() {
  Table<6, 6> table{};
  for (int j = 0; j < 6; ++j) {
    double product[7] = {0, 1};  // from place 1 on
    for (int other = 0; other < 5; ++other) {
      for (int k = 6; other != j && k > 0; --k) product[k] = product[k - 1] - (points[other] * product[k]);
    }
    for (int k = 0; k < 6; ++k) table.at[j][k] = static_cast<float>(product[k + 1]);
  }
  return table;
}

template <int Rows, int Columns>
[[gnu::always_inline]] inline Vec row_times(const Table<Rows, Columns>& table, int row, const Vec (&values)[Columns]) {
  Vec sum = splat(-0.0F);  // adding this one to anything changes nothing, so the compiler leaves it out
#pragma GCC unroll 6
  for (int k = 0; k < Columns; ++k) {
    if (table.at[row][k] != 0) sum += table.at[row][k] * values[k];
  }
  return sum;
}

/// table * X * table transposed, where `read(i, j)` gives X, and `write(i, j, value)` takes the result.
template <int Rows, int Columns>
[[gnu::always_inline]] inline void transform(const Table<Rows, Columns>& table, const auto& read, const auto& write) {
  Vec half[Rows][Columns];
#pragma GCC unroll 6
  for (int j = 0; j < Columns; ++j) {
    Vec column[Columns];
#pragma GCC unroll 6
    for (int i = 0; i < Columns; ++i) column[i] = read(i, j);
#pragma GCC unroll 6
    for (int i = 0; i < Rows; ++i) half[i][j] = row_times(table, i, column);
  }
#pragma GCC unroll 6
  for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 6
    for (int j = 0; j < Rows; ++j) write(i, j, row_times(table, j, half[i]));
  }
}

/// Where a tile lies in its image.
struct TilePlace {
  TilePlace(const Tiles& tiles, int64_t tile) {
    const int64_t number = tiles.first + tile;
    top = (number / tiles.across % tiles.down * 4) - tiles.top_padding;
    left = (number % tiles.across * 4) - tiles.left_padding;
    corner = ((number / tiles.across / tiles.down * tiles.height + top) * tiles.width) + left;
  }
  bool has(const Tiles& tiles, int i, int j) const {
    return top + i >= 0 && top + i < tiles.height && left + j >= 0 && left + j < tiles.width;
  }
  int64_t offset(const Tiles& tiles, int i, int j) const { return (corner + (i * tiles.width) + j) * tiles.channels; }

  int64_t top;
  int64_t left;
  int64_t corner;
};

/// The images come from memory, so each tile asks for the pixels of the next but one.
constexpr int64_t pixels_ahead = 8;

template <class T, int Side>
[[gnu::always_inline]] inline void tiles_to_spectra_as(const Table<6, Side>& table, const Tiles tiles,
                                                       const Spectra spectra, int64_t first, int64_t end) {
  static constexpr T zeros[lanes] = {};
  for (int64_t tile = first; tile < end; ++tile) {
    const TilePlace place(tiles, tile);
    // A pixel outside the image is the same zeros for every channel, which spares the transform any branch.
    const T* pixels[Side][Side];
    int64_t masks[Side][Side];
    for (int i = 0; i < Side; ++i) {
      for (int j = 0; j < Side; ++j) {
        pixels[i][j] = place.has(tiles, i, j) ? as<T>(tiles.images) + place.offset(tiles, i, j) : zeros;
        masks[i][j] = place.has(tiles, i, j) ? -1 : 0;
      }
    }
    for (int64_t c = 0; c < tiles.channels; c += lanes) {
      const Part part(tiles.channels - c);
      float* const spectrum = spectra.values + (tile * tiles.channels) + c;
      transform(
          table,
          [&](int i, int j) {
            const T* from = pixels[i][j] + (c & masks[i][j]);
            return i >= Side - 4 && j < 4 ? stream(part, from, pixels_ahead * tiles.channels) : part.load(from);
          },
          [&](int i, int j, Vec value) { part.store(spectrum + (((i * 6) + j) * spectra.plane), value); });
    }
  }
}

template <auto Matrix>
[[gnu::flatten]] void tiles_to_spectra(const Tiles& tiles, const Spectra& spectra, int64_t first, int64_t end) {
  with_type(tiles.images, [&]<class T>() { tiles_to_spectra_as<T>(Matrix, tiles, spectra, first, end); });
}

constexpr auto to_outputs = evaluation<4>(false).transposed();

[[gnu::flatten]] inline void spectra_to_outputs(const Tiles& given, const Spectra& from, int64_t count,
                                                int64_t first_channel, const float* bias, const Epilogue& epilogue) {
  const Tiles tiles = given;
  const Spectra spectra = from;
  const int64_t channels = least(spectrum_channels, tiles.channels - first_channel);
  for (int64_t tile = 0; tile < count; ++tile) {
    const TilePlace place(tiles, tile);
    constexpr int outside = 16;  // a spare row
    alignas(64) float sums[outside + 1][spectrum_channels];
    int64_t targets[outside];
    int rows[4][4];
    int inside = 0;
    for (int i = 0; i < 4; ++i) {
      for (int j = 0; j < 4; ++j) {
        rows[i][j] = place.has(tiles, i, j) ? inside : outside;
        if (place.has(tiles, i, j)) targets[inside++] = place.offset(tiles, i, j) + first_channel;
      }
    }
    for (const Values values : {tiles.images, epilogue.residual}) {
      with_type(values, [&]<class T>() {
        for (int r = 0; values && r < inside; ++r) {
          for (int64_t c = 0; c < channels; c += 64 / sizeof(T))
            prefetch(as<T>(values), targets[r] + c + (pixels_ahead * tiles.channels));
        }
      });
    }
    for (int64_t c = 0; c < channels; c += lanes) {
      const Part part(channels - c);
      const Vec offset = bias != nullptr ? part.load(bias + first_channel + c) : Vec{};
      const float* const spectrum = spectra.values + (tile * spectrum_channels) + c;
      transform(
          to_outputs, [&](int i, int j) { return part.load(spectrum + (((i * 6) + j) * spectra.plane)); },
          [&](int i, int j, Vec value) { store(sums[rows[i][j]] + c, value + offset); });
    }
    finish({sums[0], spectrum_channels, targets, inside, first_channel, channels}, epilogue, tiles.images);
  }
}

inline void transform_filters(float* filters, int64_t channels, const Spectra& given, FilterTransform direction,
                              int64_t first, int64_t end) {
  static constexpr auto forwards = evaluation<3>(true);
  static constexpr auto backwards = forwards.transposed();
  const Spectra spectra = given;
  for (int64_t filter = first; filter < end; ++filter) {
    in_vectors(channels, [&](int64_t c, Part part) {
      const auto tap = [&](int i, int j) { return filters + (((filter * 9) + (i * 3) + j) * channels) + c; };
      const auto spectrum = [&](int i, int j) {
        return spectra.values + (((i * 6) + j) * spectra.plane) + (filter * channels) + c;
      };
      if (direction == FilterTransform::from_spectra) {
        transform(
            backwards, [&](int i, int j) { return part.load(spectrum(i, j)); },
            [&](int i, int j, Vec value) { part.store(tap(i, j), value); });
      } else {
        transform(
            forwards, [&](int i, int j) { return part.load(tap(i, j)); },
            [&](int i, int j, Vec value) { part.store(spectrum(i, j), value); });
      }
    });
  }
}

}  // namespace
}  // namespace kernels
