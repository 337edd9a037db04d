#include "analysis/embeddings.hpp"

namespace sluice {
namespace {

int64_t affordable_width(const Catalog& catalog) {
  constexpr int64_t most_values = int64_t{1} << 28U;
  constexpr int64_t least_width = 256;
  return std::max(least_width, most_values / catalog.sample_count());
}

/// By position in the dataset: the number of the sample's latest usable row, or -1.
std::vector<int64_t> latest_rows(const RunReader& run, const std::string& split, const std::string& table) {
  const std::map<int64_t, int64_t> changed_at = run.changes_in_data(split);
  std::vector<int64_t> latest(run.catalog().splits.at(split).count, -1);
  int64_t number = 0;
  run.rows().scan(table, {"index", "scale"}, [&](const Table& rows) {
    const auto* index = rows.at("index").values<int64_t>();
    const auto* step = rows.at("step").values<int64_t>();
    const auto* scale = rows.at("scale").values<float>();
    for (int64_t i = 0; i < rows.rows; ++i, ++number) {
      const auto change = changed_at.find(index[i]);
      if (std::isfinite(scale[i]) && (change == changed_at.end() || step[i] >= change->second))
        latest.at(index[i]) = number;
    }
  });
  return latest;
}

}  // namespace

std::optional<Embeddings> read_embeddings(const RunReader& run, const std::string& split) {
  const std::string table = "embeddings/" + split;
  if (!run.catalog().splits.contains(split) || !run.rows().has_columns(table, {"embedding", "scale"})) return {};
  const std::vector<int64_t> latest = latest_rows(run, split, table);
  Embeddings found;
  for (int64_t index = 0; index < std::ssize(latest); ++index) {
    if (latest[index] >= 0) found.indices.push_back(index);
  }
  if (found.indices.empty()) return {};

  const std::vector<ColumnType> columns = run.rows().layout(table).columns;
  const int64_t stored_width = element_count(std::ranges::find(columns, "embedding", &ColumnType::name)->row_shape);
  const Projection projection(stored_width, affordable_width(run.catalog()));
  found.values = Tensor::empty({std::ssize(found.indices), projection.width()});
  auto* values = found.values.data<float>();
  int64_t number = 0;
  run.rows().scan(table, {"index", "embedding", "scale"}, [&](const Table& rows) {
    const auto* index = rows.at("index").values<int64_t>();
    const auto* steps = rows.at("embedding").values<int16_t>();
    const auto* scale = rows.at("scale").values<float>();
    for (int64_t i = 0; i < rows.rows; ++i, ++number) {
      if (latest[index[i]] != number) continue;
      const int64_t place = std::ranges::lower_bound(found.indices, index[i]) - found.indices.begin();
      projection.write(steps + (i * stored_width), scale[i], values + (place * projection.width()));
    }
  });
  return found;
}

}  // namespace sluice
