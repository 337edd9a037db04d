// A run's config: read, changed by the command line, checked, and completed with defaults.
#pragma once

#include "config/options.hpp"
#include "loading/registry.hpp"

namespace sluice {

/// One of --set, --enable and --disable. They apply in the order given.
struct Override {
  enum class Kind : uint8_t { set, enable, disable };
  Kind kind;
  std::string argument;
};

struct ConfigSource {
  fs::path file;
  std::vector<Override> overrides;
  std::vector<fs::path> plugin_folders;
};

struct Config {
  /// Every key is present, every plugin is an object, and every path is absolute.
  Json values;
  Origin origin;
  Registry registry;
  /// Optimizations that only "all" asked for. They give way to one that was named.
  std::set<std::string> implied;

  const Json& operator[](const char* key) const { return values.at(key); }
  const Plugin& plugin(const Json& entry) const { return registry.find(entry.at("plugin")); }
};

Config load_config(const ConfigSource& source);
/// The config of a finished or live run, for commands that use its model or data again. Folders of plugins that have
/// since gone are passed over.
Config load_stored_config(const fs::path& file, const std::vector<Override>& overrides,
                          const std::vector<fs::path>& plugin_folders);
/// From JSON that is already in memory. `added` are plugins from outside any folder.
Config resolve_config(Json given, Origin origin, const std::vector<Override>& overrides = {},
                      std::vector<fs::path> plugin_folders = {}, const std::vector<const Plugin*>& added = {});

}  // namespace sluice
