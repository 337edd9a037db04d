// Columns of dates and times, which become days since 1970.
#pragma once

#include "tables/sheet.hpp"

namespace csv {

/// How 01/02/03 is read. Runs store these numbers.
enum class DateOrder : uint8_t { unknown, day_first, month_first, year_first };

inline constexpr int usual_first_year = 1969;

struct DateStyle {
  DateOrder order = DateOrder::unknown;  ///< stays unknown if no date needs one
  int first_year = usual_first_year;     ///< of the hundred that two digits stand for
};

bool holds_dates(const tables::Column& column);

/// For training. If the text column `name` holds dates, makes them numbers. A word such as "TBD" counts as blank. So
/// does any other cell that is no date if `others_are_blank`; otherwise it is refused, as is an unclear order.
std::optional<DateStyle> take_dates(tables::Sheet& sheet, const std::string& name, DateOrder asked,
                                    bool others_are_blank = false);

/// Likewise, for a text column that held dates in training.
void require_dates(tables::Sheet& sheet, const std::string& name, DateStyle style, bool others_are_blank);

}  // namespace csv
