// The table in an Excel workbook. openpyxl reads it, in sdk/python/sluice/workbook.py, and the cache keeps its cells.
#pragma once

#include "source.hpp"

namespace tables {

/// The rows' lines are their numbers in the sheet.
Records read_workbook(const std::string& path, const Source& source);

}  // namespace tables
