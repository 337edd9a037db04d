// The course of each metric of one split, in a size that does not grow with the run.
#pragma once

#include "files/json.hpp"
#include "tables/table.hpp"

namespace sluice {

class Curves {
 public:
  static constexpr size_t most = 400;

  /// Takes rows of "metrics", in the order of their steps.
  void add(const Table& rows);

  /// For each stretch of steps its last one and its mean, and for the loss also the step and the value of its peak.
  Json as_json(const std::vector<std::string>& names) const;
  std::vector<std::string> names() const;
  double latest(const std::string& name) const;
  int64_t last_step() const { return last_step_; }
  int64_t last_epoch() const { return last_epoch_; }

 private:
  struct Stretch {
    int64_t step = 0;
    double sum = 0;
    int64_t count = 0;
    int64_t peak_step = 0;
    double peak = -HUGE_VAL;

    void take_in(const Stretch& later);
  };
  struct Curve {
    std::string name;
    std::vector<Stretch> stretches;
    int64_t width = 1;  ///< in rows
    double latest = NAN;

    void add(int64_t step, double value);
  };

  std::vector<Curve> curves_;
  int64_t last_step_ = -1;
  int64_t last_epoch_ = -1;
};

}  // namespace sluice
