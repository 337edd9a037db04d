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

/// The classes of a file to train on. Codes that it spells differently, such as 2.1 and 2.10, stay apart.
Classes own_classes(const Sheet& sheet);

/// The classes of a file that follows training. A number that it spells otherwise, 1 for 1.0, takes training's name.
Classes matched_classes(const Sheet& sheet, const std::vector<std::string>& trained);

/// The classes under data rules 0, where a number is one class however it is spelt.
Classes classes_by_value(const Sheet& sheet);

}  // namespace tables
