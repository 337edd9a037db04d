// Recorded rows, wherever they are kept.
#pragma once

#include <algorithm>
#include <functional>

#include "tables/table.hpp"

namespace sluice {

class Rows {
 public:
  using Visit = std::function<void(const Table&)>;

  virtual ~Rows() = default;
  virtual TableLayout layout(const std::string& table) const = 0;
  /// Passes the rows to `visit` in chunks, ordered by epoch, step and rank. They have the epoch, the step and those in
  /// `only` that were recorded; all columns if none is named.
  virtual void scan(const std::string& table, const std::vector<std::string>& only, const Visit& visit) const = 0;

  bool has_columns(const std::string& table, const std::vector<std::string>& names) const {
    const std::vector<ColumnType> present = layout(table).columns;
    return std::ranges::all_of(
        names, [&](const std::string& name) { return std::ranges::count(present, name, &ColumnType::name) > 0; });
  }
};

}  // namespace sluice
