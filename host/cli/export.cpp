#include <ranges>

#include "cli/commands.hpp"
#include "run/csv_rows.hpp"
#include "run/reader.hpp"
#include "terminal/messages.hpp"

namespace sluice {

void export_table(const fs::path& run, const std::string& table, const std::string& split) {
  const RunReader reader(run);
  const Catalog& catalog = reader.catalog();
  if (!catalog.splits.contains(split)) {
    const auto names = std::views::keys(catalog.splits);
    throw BadInput(run, ": has no split \"", split, "\"; ", suggestion(split, {names.begin(), names.end()}));
  }
  const Rows& store = reader.rows();
  const std::string name = text(table, '/', split);
  TableLayout layout = store.layout(name);
  if (layout.rows == 0) {
    warn(run, ": no rows of ", table, " are committed; a run records what its config names in \"signals\"");
    if (table != "metrics") layout.columns.push_back({.name = "index"});
    if (table == "instances") layout.columns.push_back({.name = "instance"});
    layout.columns.insert(layout.columns.end(), {{.name = "epoch"}, {.name = "step"}});
  }
  CsvWriter csv(stdout);
  for (const ColumnType& column : layout.columns) csv.cell(heading_of(column));
  csv.end_row();
  const SplitCatalog& ids = catalog.splits.at(split);
  store.scan(name, {}, [&](const Table& chunk) {
    std::vector<const Column*> columns;
    columns.reserve(layout.columns.size());
    for (const ColumnType& column : layout.columns) columns.push_back(&chunk.at(column.name));
    for (int64_t row = 0; row < chunk.rows; ++row) {
      for (const Column* column : columns) write_cell(csv, *column, row, ids);
      csv.end_row();
    }
  });
  csv.flush();
}

}  // namespace sluice
