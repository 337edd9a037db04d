// How a table's labels become classes.
#pragma once

#include "sheet.hpp"

namespace tables {

/// Whole numbers are classes if they are few, or if they count up from 0 or 1 and repeat.
bool looks_like_classes(const Column& numbers);

struct Classes {
  std::vector<std::string> names;
  std::vector<int64_t> labels;  ///< no_class for a blank
};

/// The classes of a file to train on, with all that it declares. 1 and 1.0 are one. Whether 7 and 007 are, or 2.1
/// and 2.10, is for `spellings` to say; if it does not, and the user has called the labels classes (`are_codes`), they
/// stay apart.
Classes own_classes(const Sheet& sheet, sluice::Spellings spellings, bool are_codes);

/// The classes of a file that follows training. A class that it spells otherwise, 1 for 1.0, takes training's name.
Classes matched_classes(const Sheet& sheet, sluice::Spellings spellings, const std::vector<std::string>& trained);

}  // namespace tables
