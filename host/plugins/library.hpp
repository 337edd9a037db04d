// Loading one plugin library and checking its descriptor.
#pragma once

#include <sluice/plugin.hpp>

#include "abi/sizes.hpp"
#include "files/durable.hpp"

namespace sluice {

struct Plugin : sluice_plugin {
  fs::path file;
  std::vector<Option> declared_options;

  /// Null if it declares none of that name.
  const Option* find_option(std::string_view option) const;
};

/// The folder that holds bin/ and lib/, in a build or an installation.
fs::path install_prefix();
const fs::path& bundled_folder();

/// Loads `file` for the rest of the process, since a tensor may hold a pointer to its code.
const Plugin& load_plugin(const fs::path& file);
bool has_loaded_a_users_plugin();

const char* kind_name(int32_t kind);
/// In the order of their codes, which start at 1.
const std::vector<std::string>& kind_names();
const char* accuracy_name(int32_t accuracy);
bool is_plugin_name(std::string_view name);

}  // namespace sluice
