// What signals have recorded of each sample or instance in one table, kept up to date from its new rows alone.
#pragma once

#include <optional>
#include <span>

#include "tables/table.hpp"

namespace sluice {

class Histories {
 public:
  static constexpr size_t most_columns = 32;

  Histories() = default;
  /// `expected` is about how many there will be. The fewer they are, the more of each one's course is kept.
  Histories(std::vector<std::string> columns, int64_t expected, bool has_classes);

  void add(const Table& rows);

  const std::vector<std::string>& columns() const { return columns_; }
  /// -1 if there is none of that name.
  int find_column(std::string_view name) const;
  /// Whether it holds the numbers of classes, which have no mean.
  bool is_of_classes(int column) const;

  /// -1 for one without rows.
  int64_t slot_of(int64_t index, std::optional<int64_t> instance = std::nullopt) const;
  int64_t slot_count() const { return std::ssize(last_steps_); }
  /// Since its recorded label last changed. These two give NaN for the slot or the column -1.
  double mean(int64_t slot, int column) const;
  double last(int64_t slot, int column) const;
  /// Its values epoch by epoch, or for stretches of them. Empty if that column's are not kept.
  std::vector<float> trail(int64_t slot, int column) const;

  struct Epoch {
    int64_t last_step = 0;
    double labelled = 0;
    double right = 0;
  };
  const std::map<int64_t, Epoch>& epochs() const { return epochs_; }

 private:
  struct Cell {
    float mean = NAN;
    float last = NAN;
    float count = 0;
  };

  int64_t make_slot(int64_t index, std::optional<int64_t> instance);
  std::span<float> trails_at(int64_t epoch, int64_t slot);
  void prefetch(size_t slot, size_t point) const;
  void add_row(int64_t slot, int64_t epoch, int64_t step, std::span<const float> values);

  std::vector<std::string> columns_;
  bool has_classes_ = false;
  int label_ = -1;
  int prediction_ = -1;
  std::map<std::pair<int64_t, int64_t>, int64_t> instance_slots_;
  std::vector<Cell> cells_;          ///< each slot's columns in turn
  std::vector<int64_t> last_steps_;  ///< by slot; -1 without rows
  std::vector<int> trailed_;
  std::vector<std::vector<float>> points_;  ///< for each stretch of epochs, each slot's trailed columns in turn
  size_t most_points_ = 0;
  int64_t stretch_ = 1;
  std::map<int64_t, Epoch> epochs_;
};

}  // namespace sluice
