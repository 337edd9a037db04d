// The transforms of Winograd's F(4x4, 3x3): 36 multiplications for a tile of 4x4 outputs, where there would be 144.
#pragma once

#include "vec.hpp"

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
  for (int j = 0; j < Columns; ++j) {
    Vec column[Columns];
#pragma GCC unroll 6
    for (int i = 0; i < Columns; ++i) column[i] = read(i, j);
#pragma GCC unroll 6
    for (int i = 0; i < Rows; ++i) half[i][j] = row_times(table, i, column);
  }
  for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 6
    for (int j = 0; j < Rows; ++j) write(i, j, row_times(table, j, half[i]));
  }
}

/// Calls `visit(pixel, spectrum, channel, part)` for each vector of channels of each tile. `pixel(i, j)` is the address
/// of that vector in the tile's pixel, or null outside the image.
void in_winograd_tiles(const Tiles tiles, const Spectra spectra, int64_t first, int64_t end, const auto& visit) {
  for (int64_t tile = first; tile < end; ++tile) {
    const int64_t number = tiles.first + tile;
    const int64_t top = (number / tiles.across % tiles.down * 4) - tiles.top_padding;
    const int64_t left = (number % tiles.across * 4) - tiles.left_padding;
    const int64_t corner = ((number / tiles.across / tiles.down * tiles.height + top) * tiles.width) + left;
    in_vectors(tiles.channels, [&](int64_t c, Part part) {
      const auto pixel = [&](int i, int j) {
        const bool inside = top + i >= 0 && top + i < tiles.height && left + j >= 0 && left + j < tiles.width;
        return inside ? tiles.images + ((corner + (i * tiles.width) + j) * tiles.channels) + c : nullptr;
      };
      const auto spectrum = [&](int i, int j) {
        return spectra.values + (((i * 6) + j) * spectra.plane) + (tile * tiles.channels) + c;
      };
      visit(pixel, spectrum, c, part);
    });
  }
}

template <auto Matrix>
void tiles_to_spectra(const Tiles& tiles, const Spectra& spectra, int64_t first, int64_t end) {
  in_winograd_tiles(tiles, spectra, first, end, [](const auto& pixel, const auto& spectrum, int64_t /*c*/, Part part) {
    transform(
        Matrix, [&](int i, int j) { return pixel(i, j) != nullptr ? part.load(pixel(i, j)) : Vec{}; },
        [&](int i, int j, Vec value) { part.store(spectrum(i, j), value); });
  });
}

constexpr auto to_outputs = evaluation<4>(false).transposed();

inline void spectra_to_outputs(const Tiles& tiles, const Spectra& spectra, const float* bias, int64_t first,
                               int64_t end) {
  in_winograd_tiles(tiles, spectra, first, end, [&](const auto& pixel, const auto& spectrum, int64_t c, Part part) {
    const Vec offset = bias != nullptr ? part.load(bias + c) : Vec{};
    transform(
        to_outputs, [&](int i, int j) { return part.load(spectrum(i, j)); },
        [&](int i, int j, Vec value) {
          if (pixel(i, j) != nullptr) part.store(pixel(i, j), value + offset);
        });
  });
}

inline void transform_filters(float* filters, int64_t channels, const Spectra& given, FilterTransform direction,
                              int64_t first, int64_t end) {
  static constexpr auto forwards = evaluation<3>(true);
  static constexpr auto backwards = forwards.transposed();
  const Spectra spectra = given;
  const bool turns = direction == FilterTransform::turned_to_spectra;
  for (int64_t filter = first; filter < end; ++filter) {
    in_vectors(channels, [&](int64_t c, Part part) {
      const auto tap = [&](int i, int j) {
        return filters + (((filter * 9) + (turns ? 8 - (i * 3) - j : (i * 3) + j)) * channels) + c;
      };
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
