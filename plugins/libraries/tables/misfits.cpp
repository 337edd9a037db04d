#include "misfits.hpp"

namespace tables {

std::string cite(const Sheet& sheet, const Column& column, int64_t row, std::string_view cell) {
  constexpr size_t shown = 80;
  return sluice::text(sheet.place(row), ": \"", cell.substr(0, sluice::utf8_prefix(cell.substr(0, shown))),
                      "\" in the column \"", column.name, '"');
}

void refuse_cells(const Sheet& sheet, const Column& column, const Sighting& misfits, int64_t filled,
                  std::string_view wanted, std::string_view fix) {
  const bool is_one = misfits.count == 1;
  throw sluice::BadInput(cite(sheet, column, misfits.row, misfits.cell), " is not ", wanted, " (", misfits.count,
                         " of its ", filled, " filled cells ", is_one ? "is" : "are", " not); correct ",
                         is_one ? "it" : "them", fix);
}

void refuse_misfits(const Sheet& sheet, const Column& column, std::string_view fix) {
  if (column.misfits.count == 0) return;
  const int64_t numbers = std::ranges::count_if(column.values, [](double value) { return !std::isnan(value); });
  refuse_cells(sheet, column, column.misfits, column.misfits.count + numbers, "a number", fix);
}

}  // namespace tables
