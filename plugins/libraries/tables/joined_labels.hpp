// Whether the cells of a label column hold several labels each.
#pragma once

#include "sheet.hpp"

namespace tables {

struct Joining {
  std::string separator;  ///< "" for lists in brackets
  size_t example = 0;     ///< among the column's words
  /// Otherwise the cells could as well be classes with such names, as "pop rock" is beside "pop" and "rock".
  bool is_sure = false;
};

/// Nothing if each cell is plainly one class.
std::optional<Joining> find_joining(const Column& labels);

}  // namespace tables
