#include "report/histories.hpp"

#include <algorithm>

#include "tasks/labelling.hpp"

namespace sluice {

Histories::Histories(std::vector<std::string> columns, int64_t expected, bool has_classes)
    : columns_(std::move(columns)),
      has_classes_(has_classes),
      label_(find_column("label")),
      prediction_(find_column("prediction")) {
  constexpr int64_t room = 20'000'000;  // for the trails' values
  constexpr int64_t usual_points = 40;
  const bool has_room_for_all = expected * std::ssize(columns_) * usual_points <= room;
  for (int c = 0; c < std::ssize(columns_); ++c) {
    const bool is_main = columns_[c] == "loss" || columns_[c] == "confidence" || columns_[c] == "iou";
    if (is_main || (has_room_for_all && (c == prediction_ || !is_of_classes(c)))) trailed_.push_back(c);
  }
  most_points_ =
      std::clamp<int64_t>(room / std::max<int64_t>(1, expected * std::ssize(trailed_)), 8, usual_points) / 2 * 2;
  cells_.reserve(expected * columns_.size());
}

int Histories::find_column(std::string_view name) const {
  const auto found = std::ranges::find(columns_, name);
  return found != columns_.end() ? static_cast<int>(found - columns_.begin()) : -1;
}

bool Histories::is_of_classes(int column) const { return has_classes_ && is_column_of_classes(columns_[column]); }

int64_t Histories::slot_of(int64_t index, std::optional<int64_t> instance) const {
  if (!instance) return instance_slots_.empty() && index < slot_count() && last_steps_[index] >= 0 ? index : -1;
  const auto found = instance_slots_.find({index, *instance});
  return found != instance_slots_.end() ? found->second : -1;
}

double Histories::mean(int64_t slot, int column) const {
  return slot < 0 || column < 0 ? NAN : cells_[(slot * columns_.size()) + column].mean;
}

double Histories::last(int64_t slot, int column) const {
  return slot < 0 || column < 0 ? NAN : cells_[(slot * columns_.size()) + column].last;
}

std::vector<float> Histories::trail(int64_t slot, int column) const {
  std::vector<float> values;
  const auto place = std::ranges::find(trailed_, column);
  if (slot < 0 || place == trailed_.end()) return values;
  const size_t at = (slot * trailed_.size()) + (place - trailed_.begin());
  for (const std::vector<float>& point : points_) {
    if (at < point.size() && std::isfinite(point[at])) values.push_back(point[at]);
  }
  return values;
}

int64_t Histories::make_slot(int64_t index, std::optional<int64_t> instance) {
  const int64_t slot = instance ? instance_slots_.try_emplace({index, *instance}, slot_count()).first->second : index;
  if (slot >= slot_count()) {
    last_steps_.resize(slot + 1, -1);
    cells_.resize((slot + 1) * columns_.size());
  }
  return slot;
}

/// Past the most points, each two become one, which has the later value.
std::span<float> Histories::trails_at(int64_t epoch, int64_t slot) {
  while (std::cmp_greater_equal(epoch / stretch_, most_points_)) {
    points_.resize(most_points_);
    for (size_t i = 0; i < most_points_ / 2; ++i) {
      std::vector<float> joined = std::move(points_[2 * i]);
      const std::vector<float> later = std::move(points_[(2 * i) + 1]);
      joined.resize(std::max(joined.size(), later.size()), NAN);
      for (size_t at = 0; at < later.size(); ++at) joined[at] = std::isnan(later[at]) ? joined[at] : later[at];
      points_[i] = std::move(joined);
    }
    points_.resize(most_points_ / 2);
    stretch_ *= 2;
  }
  points_.resize(std::max<size_t>(points_.size(), (epoch / stretch_) + 1));
  std::vector<float>& point = points_[epoch / stretch_];
  if (point.size() < (slot + 1) * trailed_.size()) point.resize(last_steps_.size() * trailed_.size(), NAN);
  return std::span(point).subspan(slot * trailed_.size(), trailed_.size());
}

void Histories::add_row(int64_t slot, int64_t epoch, int64_t step, std::span<const float> values) {
  const std::span cells = std::span(cells_).subspan(slot * values.size(), values.size());
  const bool is_latest = step >= last_steps_[slot];
  const std::span trails = trails_at(epoch, slot);
  for (size_t i = 0; i < trailed_.size(); ++i)
    trails[i] = std::isnan(values[trailed_[i]]) ? trails[i] : values[trailed_[i]];
  if (label_ >= 0 && std::islessgreater(values[label_], cells[label_].last)) {
    if (!is_latest) return;
    std::ranges::fill(cells, Cell());
  }
  last_steps_[slot] = std::max(last_steps_[slot], step);
  for (size_t c = 0; c < values.size(); ++c) {
    Cell& cell = cells[c];
    if (std::isnan(values[c])) continue;
    cell.mean = ++cell.count == 1 ? values[c] : cell.mean + ((values[c] - cell.mean) / cell.count);
    if (is_latest || std::isnan(cell.last)) cell.last = values[c];
  }
}

/// Samples come shuffled, so in a large set each one's cells would be waited for.
void Histories::prefetch(size_t slot, size_t point) const {
  constexpr size_t in_a_cache_line = 64 / sizeof(Cell);
  if (slot >= last_steps_.size()) return;
  __builtin_prefetch(&last_steps_[slot]);
  const Cell* cells = &cells_[slot * columns_.size()];
  for (size_t c = 0; c < columns_.size() + in_a_cache_line; c += in_a_cache_line)
    __builtin_prefetch(cells + std::min(c, columns_.size() - 1));
  if (point < points_.size() && slot * trailed_.size() < points_[point].size())
    __builtin_prefetch(&points_[point][slot * trailed_.size()]);
}

void Histories::add(const Table& rows) {
  const size_t width = columns_.size();
  std::vector<float> values(rows.rows * width);
  for (size_t c = 0; c < width; ++c) {
    const Column& column = rows.at(columns_[c]);
    with_type(column.dtype, [&]<class T>(T) {
      const T* own = column.values<T>();
      for (int64_t i = 0; i < rows.rows; ++i)
        values[(i * width) + c] = is_missing(own[i]) ? NAN : static_cast<float>(own[i]);
    });
  }
  const auto* index = rows.at("index").values<int64_t>();
  const auto* epoch = rows.at("epoch").values<int64_t>();
  const auto* step = rows.at("step").values<int64_t>();
  const int64_t* instance = rows.find("instance") != nullptr ? rows.at("instance").values<int64_t>() : nullptr;
  Epoch* current = nullptr;
  for (int64_t i = 0; i < rows.rows; ++i) {
    if (instance == nullptr && i + 16 < rows.rows) prefetch(index[i + 16], epoch[i] / stretch_);
    const std::span own = std::span(values).subspan(i * width, width);
    add_row(make_slot(index[i], instance != nullptr ? std::optional(instance[i]) : std::nullopt), epoch[i], step[i],
            own);
    if (current == nullptr || epoch[i] != epoch[i - 1]) current = &epochs_[epoch[i]];
    current->last_step = std::max(current->last_step, step[i]);
    if (label_ < 0 || prediction_ < 0 || std::isnan(own[label_])) continue;
    ++current->labelled;
    current->right += own[label_] == own[prediction_] ? 1 : 0;
  }
}

}  // namespace sluice
