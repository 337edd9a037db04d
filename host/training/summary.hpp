// summary.json and skipped.csv.
#pragma once

#include "checkpoints/checkpoint.hpp"

namespace sluice {

/// `latest` holds figures such as "val.loss". `cost` is what this attempt took.
void summarize(const RunFolder& folder, const RunState& state, const std::string& status, const Json& latest,
               const Json& changes, Json cost);

/// Such as "  train loss 0.3512  val accuracy 0.8731".
std::string describe_figures(const Json& figures);

}  // namespace sluice
