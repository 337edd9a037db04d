// Which of a list's cards the page wants, and in what order. The Query of data.d.ts.
#pragma once

#include "report/grid.hpp"

namespace sluice {

/// A member of a request. The JSON library would cast any other number, which is undefined for a large one.
int64_t whole_number(const Json& object, const char* key, std::optional<int64_t> if_absent = {});

/// Places in the grid's listing. `order` is the column that they are sorted by, or empty.
std::vector<uint32_t> select(const Grid& grid, const Json& query, const Ranking::NumberOf& order);

/// A sample's or an instance's loss at one step, and NaN for those that the step did not have.
Ranking::NumberOf losses_at(int64_t step, const StoredRows& rows, const std::string& table);

}  // namespace sluice
