// Whether the cells of a label column hold several labels each.
#pragma once

#include "sheet.hpp"

namespace tables {

struct Joining {
  std::string separator;  ///< "" for printed lists
  size_t example = 0;     ///< among the column's words
  /// Otherwise the cells could as well be classes with such names, as "pop rock" is beside "pop" and "rock".
  bool is_sure = false;
};

/// Nothing if each cell is plainly one class. `decimal` is the mark that the table's other numbers have, or 0.
std::optional<Joining> find_joining(const Column& labels, char decimal);

/// Whether it is just whole numbers with separators between them.
bool may_list_numbers(std::string_view cell);
/// Nothing unless the cells list classes by number, or may. "3,12" can also be an amount, and so can "1 200".
std::optional<Joining> find_number_lists(const Column& labels, char decimal);

}  // namespace tables
