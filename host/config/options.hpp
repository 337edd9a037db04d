// Checking an object's keys and values against declared options.
#pragma once

#include <set>

#include "config/keys.hpp"
#include "files/json.hpp"

namespace sluice {

/// Where a config came from, for errors and relative paths.
struct Origin {
  std::string file;
  fs::path folder;
  std::set<std::string> set_on_command_line;

  bool from_command_line(const std::string& key) const;
  /// Such as "run.json: optimizer.lr".
  std::string place(const std::string& key) const;
  /// Relative to the config file. A path from --set may also be relative to the working folder.
  fs::path locate(const std::string& key, const std::string& path) const;
};

/// `given` with defaults filled in and paths made absolute. Keys in `others` are left out, for the caller to resolve.
/// `elsewhere` lists the config's other full keys, so that a key in the wrong place can be pointed to its own.
Json resolve_options(const Json& given, const std::vector<Option>& options, const std::string& path,
                     const Origin& origin, const std::vector<std::string>& others = {},
                     const std::vector<std::string>& elsewhere = {});

/// Of an entry that is a plugin's name, or an object with that under "plugin". It may be anything until it is checked.
Json plugin_name_in(const Json& entry);

/// From a key such as "data.train".
Json::json_pointer pointer_to(std::string path);
const char* type_name(const Option& option);
std::vector<std::string> choices_of(const Option& option);
/// A value as an error shows it: its JSON, cut short if it is long.
std::string shown(const Json& value);

}  // namespace sluice
