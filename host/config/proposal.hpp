// A config for data that came without one, from the dataset plugin that knows its kind best.
#pragma once

#include "config/config.hpp"

namespace sluice {

/// What the user has said of the data. All but `path` may be empty.
struct UnknownData {
  fs::path path;
  fs::path val;
  std::string model;
  std::string label;
  std::string text;
  std::string file;
  fs::path images;
};

struct ProposedConfig {
  /// As a person would write it, with the overrides in it, to be stored as `source.file`.
  Json config;
  /// Each thing that gives the label away, and what was done about it.
  std::vector<std::string> giveaways;
};

/// Logs the choices that were made.
ProposedConfig propose_config(const UnknownData& data, const ConfigSource& source);

}  // namespace sluice
