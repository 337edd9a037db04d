// How far a run has come, and how its epochs went.
#pragma once

#include "config/config.hpp"
#include "store/table.hpp"

namespace sluice {

struct Position {
  int64_t epoch = 0;
  int64_t cursor = 0;  ///< in this epoch's order of samples, counting those consumed and not those fetched ahead
  int64_t step = 0;
  int64_t epoch_first_step = 0;
  double epoch_loss_sum = 0;
  double epoch_samples = 0;
  int64_t edit_entries = 0;
  int64_t best_epoch = -1;
  /// One object per finished epoch, with "train.loss", "val.loss" and so on.
  Json history = Json::array();
  /// Over all ranks, as of the last checkpoint.
  RowCounts rows;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Position, epoch, cursor, step, epoch_first_step, epoch_loss_sum, epoch_samples,
                                   edit_entries, best_epoch, history, rows)

/// Judges epochs by the config's "monitor".
class Monitor {
 public:
  explicit Monitor(const Config& config);
  bool keeps_best() const { return keeps_best_; }
  /// Whether the last epoch beats the best so far.
  bool is_new_best(const Position& position) const;
  bool has_lost_patience(const Position& position) const;

 private:
  /// Lower is better.
  double cost(const Json& epoch) const;

  std::string metric_;
  bool keeps_best_;
  int64_t patience_ = INT64_MAX;
  double min_delta_ = 0;
};

}  // namespace sluice
