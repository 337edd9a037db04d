// Lists as programs print them into a cell: ['a', 'b'], ['a' 'b'], ('a',), {a,b}, c("a", "b") or {"choices": ["a"]}.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tables {

struct Enclosure {
  std::string_view opener;
  std::string_view closer;
};

/// What stands around the items, if the cell could be a list.
std::optional<Enclosure> enclosure_of(std::string_view cell);
/// Without quotes, "[sad]" may be a name and "(5, 10)" a point.
bool is_surely_a_list(std::string_view cell);
/// Of a cell with an enclosure.
std::vector<std::string> items_of_printed_list(std::string_view cell);

}  // namespace tables
