#include "analysis/embeddings.hpp"

#include <numeric>

namespace sluice {
namespace {

int64_t affordable_width(const Catalog& catalog) {
  constexpr int64_t most_values = int64_t{1} << 28U;
  constexpr int64_t least_width = 256;
  int64_t samples = 0;
  for (const auto& [name, split] : catalog.splits) samples += split.size();
  return std::max(least_width, most_values / samples);
}

/// A count sketch, as in the signal. It only copies a row that is narrow enough.
class Narrowing {
 public:
  Narrowing(int64_t from, int64_t most) : width_(std::min(from, most)), places_(from), signs_(from, 1) {
    std::iota(places_.begin(), places_.end(), 0);
    Random random(1);
    for (int64_t left = from; left > 0 && from > most; --left) {
      std::swap(places_[left - 1], places_[random.below(left)]);
      places_[left - 1] %= width_;
      signs_[left - 1] = random.below(2) == 0 ? 1.0F : -1.0F;
    }
  }

  int64_t width() const { return width_; }
  void write(const int16_t* steps, float scale, float* row) const {
    std::fill_n(row, width_, 0.0F);
    for (size_t i = 0; i < places_.size(); ++i) row[places_[i]] += signs_[i] * scale * static_cast<float>(steps[i]);
  }

 private:
  int64_t width_;
  std::vector<int64_t> places_;
  std::vector<float> signs_;
};

/// By position in the dataset: the number of the sample's latest usable row, or -1.
std::vector<int64_t> latest_rows(const RunReader& run, const std::string& split, const std::string& table) {
  const std::map<int64_t, int64_t> changed_at = run.fingerprints()[run.catalog().dataset_of(split)].changed_at;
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
  const Narrowing narrowing(stored_width, affordable_width(run.catalog()));
  found.values = Tensor::empty({std::ssize(found.indices), narrowing.width()});
  auto* values = found.values.data<float>();
  int64_t number = 0;
  run.rows().scan(table, {"index", "embedding", "scale"}, [&](const Table& rows) {
    const auto* index = rows.at("index").values<int64_t>();
    const auto* steps = rows.at("embedding").values<int16_t>();
    const auto* scale = rows.at("scale").values<float>();
    for (int64_t i = 0; i < rows.rows; ++i, ++number) {
      if (latest[index[i]] != number) continue;
      const int64_t place = std::ranges::lower_bound(found.indices, index[i]) - found.indices.begin();
      narrowing.write(steps + (i * stored_width), scale[i], values + (place * narrowing.width()));
    }
  });
  return found;
}

}  // namespace sluice
