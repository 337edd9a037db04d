// Numbers and blanks as spreadsheets write them.
#pragma once

#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <sluice/text_file.hpp>

namespace tables {

inline bool is_blank(std::string_view cell) {
  constexpr std::array<std::string_view, 13> marks{"",     "na", "n/a", "nan", "null", "none", "#n/a",
                                                   "<na>", "?",  "-",   "–",   "—",    "\\n"};
  return cell.size() <= 4 && std::ranges::count(marks, sluice::lower_case(cell)) > 0;
}

inline std::optional<double> plain_number(std::string_view cell, char decimal = '.') {
  double value = 0;
  const fast_float::parse_options options(fast_float::chars_format::general, decimal);
  const auto parsed = fast_float::from_chars_advanced(cell.data(), cell.data() + cell.size(), value, options);
  return parsed.ec == std::errc() && parsed.ptr == cell.data() + cell.size() && std::isfinite(value)
             ? std::optional(value)
             : std::nullopt;
}

/// Also takes thousands separators, a currency or percent sign, a plus, a typographic minus, and (5) for -5.
inline std::optional<double> formatted_number(std::string_view cell, char decimal) {
  const auto strip = [&](std::initializer_list<std::string_view> marks, bool at_end) {
    for (const std::string_view mark : marks) {
      if (at_end ? !cell.ends_with(mark) : !cell.starts_with(mark)) continue;
      cell = sluice::trimmed(cell.substr(at_end ? 0 : mark.size(), cell.size() - mark.size()));
      return true;
    }
    return false;
  };
  const std::initializer_list<std::string_view> currencies{"$", "€", "£", "¥"};
  cell = sluice::trimmed(cell);
  bool negative = (cell.ends_with(')') && strip({"("}, false) && strip({")"}, true)) || strip({"-", "−"}, false);
  if (!negative) strip({"+"}, false);
  if (strip(currencies, false) && !negative) negative = strip({"-", "−"}, false);
  strip(currencies, true);
  const double scale = strip({"%"}, true) ? 100 : 1;

  const auto leading_digits = [&] { return std::min(cell.find_first_not_of("0123456789"), cell.size()); };
  std::string digits(cell.substr(0, leading_digits()));
  cell.remove_prefix(digits.size());
  const bool may_group = !digits.empty() && digits.size() <= 3 && digits[0] != '0';
  while (may_group && strip({decimal == '.' ? "," : ".", " ", "'", "’", "\xc2\xa0", "\xe2\x80\xaf"}, false)) {
    if (leading_digits() != 3) return std::nullopt;
    digits += cell.substr(0, 3);
    cell.remove_prefix(3);
  }
  const std::optional<double> value = plain_number(digits.append(cell), decimal);
  if (!value || digits.starts_with('-')) return std::nullopt;
  return (negative ? -*value : *value) / scale;
}

}  // namespace tables
