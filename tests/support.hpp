// What the GoogleTest suites share.
#pragma once

#include <gtest/gtest.h>

#include <sluice/sluice.hpp>

#include "config/config.hpp"
#include "files/scratch.hpp"
#include "run/folder.hpp"

namespace sluice {

/// A resolved config, in which the simulated device can be named.
Config config_of(const Json& given);
void train_into(const RunFolder& folder, const Json& given);

/// The message of what `work` throws, or "".
std::string error_of(const auto& work) { return guard(work) == SLUICE_OK ? "" : host->error(); }

}  // namespace sluice

#define EXPECT_SAYS(statement, part) \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, part, sluice::error_of([&] { statement; }))
