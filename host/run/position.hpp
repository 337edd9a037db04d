// How far a run has come, and how its epochs went.
#pragma once

#include "files/json.hpp"
#include "tables/table.hpp"
#include "tasks/figures.hpp"

namespace sluice {

struct EpochRecord {
  int64_t epoch = 0;
  int64_t step = 0;
  Figures figures;  ///< "train.loss", "val.loss" and so on
  LabelVersion validation_labels;
};

/// How a schedule that ends with the run is spread over the steps that are left.
struct SchedulePlan {
  int64_t steps = 0;  ///< of the whole run; 0 until the first is planned
  int64_t epochs = 0;
  int64_t first_step = 0;  ///< at which the number of steps last changed
  double done_before = 0;  ///< the part of the schedule that had passed by then
};

struct Position {
  int64_t epoch = 0;
  int64_t cursor = 0;  ///< in this epoch's order of samples, counting those consumed and not those fetched ahead
  int64_t step = 0;
  int64_t epoch_first_step = 0;
  double epoch_loss_sum = 0;
  double epoch_samples = 0;
  int64_t edit_entries = 0;
  SchedulePlan plan;
  /// One for each finished epoch.
  std::vector<EpochRecord> history;
  /// Of the last of them.
  std::vector<Figures> by_class;
  int64_t best_epoch = -1;
  /// The epochs from `first_contender` up to `contenders_end` have competed to be the best.
  int64_t first_contender = 0;
  int64_t contenders_end = 0;
  /// The best epoch with its weights measured again, if the validation labels have been edited since.
  std::optional<EpochRecord> best_again;
  /// Over all ranks, as of the last checkpoint.
  RowCounts rows;

  const EpochRecord& best() const { return best_again ? *best_again : history.at(best_epoch); }
};

Json as_json(const Figures& figures);
Json as_json(const EpochRecord& record);
Json as_json(const Position& position);
Position position_from(const Json& stored);

}  // namespace sluice
