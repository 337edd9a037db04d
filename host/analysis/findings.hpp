// What is wrong with a run's data, in a few lines.
#pragma once

#include "analysis/duplicates.hpp"
#include "analysis/quality.hpp"

namespace sluice {

std::string describe_findings(const RunReader& run, const Duplicates& duplicates, const Quality& quality);

}  // namespace sluice
