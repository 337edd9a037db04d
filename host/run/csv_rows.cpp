#include "run/csv_rows.hpp"

namespace sluice {
namespace {

template <class T>
std::string spell_out(const Shape& shape, std::span<const T> values) {
  std::string out;
  const bool as_runs = shape.size() > 1;
  for (size_t i = 0; as_runs && i < shape.size(); ++i) out += text(shape[i], i + 1 < shape.size() ? 'x' : ':');
  for (size_t at = 0, end = 1; at < values.size(); at = end++) {
    while (as_runs && end < values.size() && values[end] == values[at]) ++end;
    out += text(at > 0 ? " " : "", values[at], as_runs ? text('*', end - at) : "");
  }
  return out;
}

}  // namespace

void write_cell(CsvWriter& csv, const Column& column, int64_t row) {
  with_type(column.dtype, [&]<class T>(T) {
    const int64_t width = element_count(column.row_shape);
    const std::span values(column.values<T>() + (row * width), width);
    if (std::ranges::all_of(values, is_missing<T>)) {
      csv.cell("");
    } else if (column.row_shape.empty()) {
      csv.cell(values[0]);
    } else {
      csv.cell(spell_out(column.row_shape, values));
    }
  });
}

std::string heading_of(const ColumnType& column) { return column.name == "index" ? "sample" : column.name; }

void write_cell(CsvWriter& csv, const Column& column, int64_t row, const SplitCatalog& split) {
  if (column.name == "index") {
    csv.cell(split.id(column.values<int64_t>()[row]));
  } else if (column.name == "instance") {
    csv.cell(split.instance_name(column.values<int64_t>()[row]));
  } else {
    write_cell(csv, column, row);
  }
}

}  // namespace sluice
