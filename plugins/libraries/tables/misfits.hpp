// Columns that mix numbers and words.
#pragma once

#include "sheet.hpp"

namespace tables {

/// The place of a cell and its first words, to begin a message with.
std::string cite(const Sheet& sheet, const Column& column, int64_t row, std::string_view cell);

/// Refuses the `misfits` among a column's `filled` cells, which are not what is `wanted`. `fix` goes on from "correct
/// it".
[[noreturn]] void refuse_cells(const Sheet& sheet, const Column& column, const Sighting& misfits, int64_t filled,
                               std::string_view wanted, std::string_view fix);

/// Refuses a column of numbers that has other cells.
void refuse_misfits(const Sheet& sheet, const Column& column, std::string_view fix);

}  // namespace tables
