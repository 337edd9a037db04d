// JSON Lines: an object on each line, whose keys are the columns. One array of such objects will do too.
#pragma once

#include "records.hpp"

namespace tables {

/// A null or a missing key is an empty cell. Numbers, lists and objects are written as JSON.
Records parse_json_lines(std::string_view contents, const std::string& path);

/// The items of a cell that holds a JSON array, without nulls. Any other cell is one item.
std::vector<std::string> items_of_list(const std::string& cell);

}  // namespace tables
