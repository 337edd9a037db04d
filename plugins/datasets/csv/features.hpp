// How a table's columns become a model's inputs.
#pragma once

#include <span>

#include "tables/sheet.hpp"

namespace csv {

using tables::Column;
using tables::Sheet;

/// What the training rows have taught about one column.
struct Feature {
  std::string name;
  bool is_text = false;
  double mean = 0;
  double deviation = 1;
  bool has_blanks = false;  ///< then a second input says whether the number was there
  std::vector<std::string> categories;

  int64_t width() const { return is_text ? std::ssize(categories) : has_blanks ? 2 : 1; }
};

Feature learn(const Column& column, std::span<const int64_t> rows, sluice::Spellings spellings);

/// For a file other than training's. Refuses a column in which most cells are categories that training did not have.
void refuse_other_categories(const Feature& learnt, const Sheet& sheet, sluice::Spellings spellings);

/// A feature applied to one file's column.
struct Input {
  /// Warns of cells that training has not prepared the model for.
  Input(const Feature& learnt, const Sheet& sheet, sluice::Spellings spellings);

  /// Sets those of the `width()` zeros at `out` that the row's cell calls for.
  void encode(int64_t row, float* out) const {
    const double value = column->values[row];
    if (std::isnan(value)) {
      if (feature->has_blanks) out[1] = 1;
    } else if (!feature->is_text) {
      out[0] = static_cast<float>((value - feature->mean) / feature->deviation);
    } else if (const int64_t place = places[static_cast<size_t>(value)]; place >= 0) {
      out[place] = 1;
    }
  }

  const Feature* feature;
  const Column* column;
  std::vector<int64_t> places;  ///< of this file's words among the categories; -1 for one that training never saw
};

}  // namespace csv
