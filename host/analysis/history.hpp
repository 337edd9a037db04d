// Each sample's recorded rows, boiled down to a fixed size in one pass. docs/curation.md defines the scores.
#pragma once

#include <cmath>

#include "data/catalog.hpp"
#include "store/reader.hpp"

namespace sluice {

/// A mean in which later epochs count more, since the first ones say little about the sample.
class LossHistory {
 public:
  void add(int64_t epoch, double loss);
  /// NaN without any rows.
  double mean() const { return sum_ / weight_; }

 private:
  double sum_ = 0;
  double weight_ = 0;
};

struct Share {
  int32_t label = -1;
  float probability = 0;
};

/// The rows of `classification` since the sample's label last changed.
class ClassHistory {
 public:
  struct Row {
    Share own;
    std::array<Share, 2> rivals;
    bool is_right;
    float margin;
    float el2n;
  };
  /// The label comes first, then the rivals that got the most. Unused places have no label.
  using Shares = std::array<Share, 5>;

  void add(const Row& row);
  int32_t rows() const { return rows_; }
  bool empty() const { return rows_ == 0; }
  int32_t label() const { return sums_[0].label; }
  Shares mean_shares() const;

  double margin() const { return margin_ / rows_; }
  double confidence() const { return empty() ? NAN : confidence_; }
  double variability() const { return std::sqrt(deviations_ / rows_); }
  double el2n() const { return el2n_ / rows_; }
  /// Infinite for a sample that was never learnt.
  double forgetting() const { return empty() ? NAN : was_learnt_ ? forgotten_ : HUGE_VAL; }

 private:
  Shares sums_;
  int32_t rows_ = 0;
  int32_t forgotten_ = 0;
  bool was_learnt_ = false;
  bool is_learnt_ = false;
  double margin_ = 0;
  double el2n_ = 0;
  double confidence_ = 0;
  double deviations_ = 0;
};

/// By position in the dataset. `classes` is empty if the run did not record `classification`.
struct SampleHistories {
  std::vector<LossHistory> losses;
  std::vector<ClassHistory> classes;
};
SampleHistories read_sample_histories(const StoreReader& store, const Catalog& catalog);

/// For each sample, the latest label and prediction that `regression` recorded. Empty without that signal.
std::vector<std::array<float, 2>> read_latest_values(const StoreReader& store, const Catalog& catalog);

struct InstanceHistory {
  int32_t label = -1;
  LossHistory loss;
  float iou = NAN;  ///< the latest
};
/// By the sample's position and the instance's id.
using InstanceHistories = std::map<std::pair<int64_t, int64_t>, InstanceHistory>;
InstanceHistories read_instance_histories(const StoreReader& store);

bool has_columns(const StoreReader& store, const std::string& table, const std::vector<std::string>& names);
/// The columns that `classification` records.
const std::vector<std::string>& classification_columns();

}  // namespace sluice
