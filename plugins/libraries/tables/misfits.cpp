#include "misfits.hpp"

namespace tables {
namespace {

std::string describe(const Sheet& sheet, const Column& column, const Sighting& misfits, int64_t numbers) {
  constexpr size_t shown = 80;
  std::string_view cell = misfits.cell;
  cell = cell.substr(0, sluice::utf8_prefix(cell.substr(0, shown)));
  return sluice::text(sheet.place(misfits.row), ": \"", cell, "\" in the column \"", column.name,
                      "\" is not a number (", misfits.count, " of its ", misfits.count + numbers, " filled cells ",
                      misfits.count == 1 ? "is" : "are", " not)");
}

std::string advice(const Sighting& misfits, std::string_view fix) {
  return sluice::text("; correct ", misfits.count == 1 ? "it" : "them", fix);
}

}  // namespace

void refuse_misfits(const Sheet& sheet, const Column& column, std::string_view fix) {
  if (column.misfits.count == 0) return;
  const int64_t numbers = std::ranges::count_if(column.values, [](double value) { return !std::isnan(value); });
  throw sluice::BadInput(describe(sheet, column, column.misfits, numbers), advice(column.misfits, fix));
}

void check_for_amounts(const Sheet& sheet, const Column& column, std::string_view fix) {
  constexpr int64_t most_codes = 20;  // so few numbers, as in "1", "2", "3+", are fair categories
  std::vector<bool> is_number;
  is_number.reserve(column.words.size());
  for (const std::string& word : column.words) is_number.push_back(sheet.number(word).has_value());
  if (std::count(is_number.begin(), is_number.end(), true) <= most_codes) return;
  Sighting misfits;
  int64_t numbers = 0;
  for (int64_t row = 0; row < sheet.rows(); ++row) {
    if (std::isnan(column.values[row])) continue;
    const auto code = static_cast<size_t>(column.values[row]);
    if (is_number[code]) {
      ++numbers;
    } else {
      misfits.note(row, column.words[code]);
    }
  }
  if (misfits.count == 0) return;
  sluice::warn(describe(sheet, column, misfits, numbers), ", so its numbers are taken as categories too",
               advice(misfits, fix));
}

}  // namespace tables
