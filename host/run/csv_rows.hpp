// A table's rows as CSV.
#pragma once

#include "data/catalog.hpp"
#include "files/csv_writer.hpp"
#include "tables/table.hpp"

namespace sluice {

/// Empty for a missing value. A list is its values with spaces between. A picture is "HxW:" and its runs in row-major
/// order, each as VALUE*LENGTH.
void write_cell(CsvWriter& csv, const Column& column, int64_t row);

/// "sample" for "index", and any other column under its own name.
std::string heading_of(const ColumnType& column);
/// As write_cell, with the dataset's own ids for "index" and "instance".
void write_cell(CsvWriter& csv, const Column& column, int64_t row, const SplitCatalog& split);

}  // namespace sluice
