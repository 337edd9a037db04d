#include "analysis/recorded_labels.hpp"

#include <sluice/functions.hpp>

#include "tasks/task.hpp"

namespace sluice {

std::vector<std::string> recorded_labels(const RunReader& run, const std::string& split, WhichRow which) {
  const Labelling& labels = run.catalog().labels;
  const std::string table = "samples/" + split;
  const std::string column = run.rows().has_columns(table, {"labels"}) ? "labels" : "label";
  if (!run.rows().has_columns(table, {column})) return {};
  std::vector<std::string> names(run.catalog().splits.at(split).count);
  run.rows().scan(table, {"index", column}, [&](const Table& rows) {
    const Column& stored = rows.at(column);
    const int64_t width = element_count(stored.row_shape);
    const Tensor targets =
        to(Tensor::copy_of(stored.bytes.data(), {rows.rows, width}, stored.dtype), labels.target.dtype);
    const auto* index = rows.at("index").values<int64_t>();
    const auto* target = static_cast<const char*>(targets.data());
    for (int64_t i = 0; i < rows.rows; ++i, target += width * bytes_per_element(labels.target.dtype)) {
      std::string& name = names.at(index[i]);
      if ((width > 1 || !std::isnan(stored.number(i))) && (which == WhichRow::last || name.empty()))
        name = labels.task().label_of(target, labels).name;
    }
  });
  return names;
}

}  // namespace sluice
