// Columns that mix numbers and words.
#pragma once

#include "sheet.hpp"

namespace tables {

/// Refuses a column of numbers that has other cells. `fix` goes on from "correct it".
void refuse_misfits(const Sheet& sheet, const Column& column, std::string_view fix);

/// Warns of amounts in a column that was taken for text, as when "<5" stands among measurements.
void check_for_amounts(const Sheet& sheet, const Column& column, std::string_view fix);

}  // namespace tables
