// How likely an amount is wrong, going by how far it lies from its prediction. docs/ranking.md has the model.
#pragma once

#include <vector>

namespace sluice {

struct Residual {
  double label;
  double prediction;
  double size;  ///< of the error, from 0
};

/// For each, a robust standard deviation of the errors with the nearest predictions. So dear things may be off by more
/// than cheap ones. There must be one.
std::vector<double> local_scales(const std::vector<Residual>& residuals);

struct AmountVerdicts {
  std::vector<double> log_odds;  ///< that each label is wrong
  bool are_outcomes = false;     ///< far errors are too common to be mistakes
};

AmountVerdicts judge_amounts(const std::vector<Residual>& residuals);

}  // namespace sluice
