// Columns of dates and times, which become days since 1970.
#pragma once

#include "tables/sheet.hpp"

namespace csv {

/// How 01/02/2024 is read.
enum class DateOrder : uint8_t { unknown, day_first, month_first };

/// For training. If the text column `name` holds dates, makes them numbers and returns their order, which stays unknown
/// if none of them needs one. Dates that cannot be read for sure remain text, with a warning.
std::optional<DateOrder> take_dates(tables::Sheet& sheet, const std::string& name, DateOrder asked);

/// For a text column that held dates in training. Refuses what cannot be read for sure.
void require_dates(tables::Sheet& sheet, const std::string& name, DateOrder order);

}  // namespace csv
