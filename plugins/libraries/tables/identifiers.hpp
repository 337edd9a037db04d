// Columns that name or number the rows. A table that is sorted by its label would give the label away through them.
#pragma once

#include "sheet.hpp"

namespace tables {

enum class Identifier : uint8_t {
  none,
  id,             ///< named or written like an id, with a value for each row
  row_number,     ///< a whole number for each row, with few gaps or none
  rising_number,  ///< whole numbers that rise or fall with gaps: ids, or what the table is sorted by
  doubtful_id     ///< named like an id, but it could be a category, as "store_id" is, or an amount
};

Identifier identifier_in(const Sheet& sheet, const Column& column);

}  // namespace tables
