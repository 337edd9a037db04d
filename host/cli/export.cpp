#include <ranges>

#include "cli/commands.hpp"
#include "run/csv_rows.hpp"
#include "run/reader.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

/// Embeddings are stored as whole steps of each row's scale.
Table with_plain_embeddings(Table rows) {
  const Column scale = rows.at("scale");
  std::erase_if(rows.columns, [](const Column& column) { return column.name == "scale"; });
  Column& steps = *std::ranges::find(rows.columns, "embedding", &Column::name);
  const int64_t width = element_count(steps.row_shape);
  std::vector<float> values(steps.values<int16_t>(), steps.values<int16_t>() + (rows.rows * width));
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] *= scale.values<float>()[i / width];
  steps = {{steps.name, SLUICE_FLOAT32, steps.row_shape}, {}};
  steps.append(values.data(), rows.rows);
  return rows;
}

void export_table(const fs::path& run, const std::string& table, const std::string& split, const fs::path& hdf5) {
  const RunReader reader(run);
  const Catalog& catalog = reader.catalog();
  if (!catalog.splits.contains(split)) {
    const auto names = std::views::keys(catalog.splits);
    throw BadInput(run, ": has no split \"", split, "\"; ", suggestion(split, {names.begin(), names.end()}));
  }
  const Rows& store = reader.rows();
  const std::string name = text(table, '/', split);
  if (!hdf5.empty()) {
    if (fs::exists(hdf5)) throw BadInput(hdf5, ": already exists; choose another name, or move it away");
    const StoredRows as_stored(reader.folder());  // with sparse indices as they were logged
    write_tables(as_stored, {name}, hdf5, std::ssize(reader.attempts()));
    return;
  }
  TableLayout layout = store.layout(name);
  if (layout.rows == 0) {
    warn(run, ": no rows of ", table, " are committed; a run records what its config names in \"signals\"");
    if (table != "metrics") layout.columns.push_back({.name = "index"});
    if (table == "instances") layout.columns.push_back({.name = "instance"});
    layout.columns.insert(layout.columns.end(), {{.name = "epoch"}, {.name = "step"}});
  }
  const bool is_scaled = table == "embeddings" && store.has_columns(name, {"embedding", "scale"});
  if (is_scaled) layout.columns = with_plain_embeddings(Table(layout.columns)).types();
  CsvWriter csv(stdout);
  for (const ColumnType& column : layout.columns) csv.cell(heading_of(column));
  csv.end_row();
  const SplitCatalog& ids = catalog.splits.at(split);
  store.scan(name, {}, [&](const Table& stored) {
    const Table plain = is_scaled ? with_plain_embeddings(stored) : Table();
    const Table& chunk = is_scaled ? plain : stored;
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

}  // namespace

fs::path new_folder(const fs::path& named) {
  fs::path target = (fs::weakly_canonical(fs::absolute(named)) / "").parent_path();  // no final slash
  if (fs::exists(target) && !(fs::is_directory(target) && fs::is_empty(target)))
    throw BadInput(named, ": is already there, and nothing is overwritten; name a new or an empty folder");
  return target;
}

void export_run(const ExportRequest& request) {
  if (!request.model.empty()) {
    export_model(request);
  } else if (!request.dataset.empty()) {
    export_dataset(request);
  } else if (request.table == "labels") {
    if (!request.hdf5.empty()) throw BadInput("--hdf5 is for recorded rows; leave it out to print the labels");
    export_labels(request);
  } else {
    export_table(request.run, request.table, request.split.empty() ? "train" : request.split, request.hdf5);
  }
}

}  // namespace sluice
