// Finding plugins: the bundled ones beside the program, and the user's.
#pragma once

#include <map>

#include "plugins/library.hpp"

namespace sluice {

class Registry {
 public:
  /// Also searches SLUICE_PLUGIN_PATH. Every library in the user's folders is loaded now, so that a bad one is
  /// reported; a bundled one is loaded when it is first named.
  explicit Registry(std::vector<fs::path> folders = {});

  /// Adds a plugin from outside the folders, in place of any of the same name.
  void add(const Plugin& plugin) { added_[plugin.name] = &plugin; }
  bool has(const std::string& name) const { return files_.contains(name) || added_.contains(name); }
  /// Refuses an unknown name, or a plugin of another `kind`. A kind of 0 accepts any.
  const Plugin& find(const std::string& name, int32_t kind = 0) const;
  std::vector<const Plugin*> all(int32_t kind = 0) const;
  bool is_bundled(const Plugin& plugin) const;
  /// The user's folders, as absolute paths.
  const std::vector<fs::path>& folders() const { return folders_; }

 private:
  std::vector<fs::path> folders_;
  std::map<std::string, fs::path> files_;
  std::map<std::string, const Plugin*> added_;
};

}  // namespace sluice
