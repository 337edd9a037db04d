// Loading one plugin library and checking its descriptor.
#pragma once

#include <sluice/plugin.hpp>

#include "files/durable.hpp"

namespace sluice {

struct Plugin : sluice_plugin {
  fs::path file;
  std::vector<Option> declared_options;
};

/// Loads `file` for the rest of the process, since a tensor may hold a pointer to its code.
const Plugin& load_plugin(const fs::path& file);

const char* kind_name(int32_t kind);
/// In the order of their codes, which start at 1.
const std::vector<std::string>& kind_names();
const char* accuracy_name(int32_t accuracy);
bool is_plugin_name(std::string_view name);

/// Copies a struct that a plugin owns, which may be shorter than ours but not shorter than `least`. In ABI 1.0 that is
/// the whole struct; a struct that grows must pass its 1.0 size.
void copy_sized(const void* theirs, void* ours, size_t size, size_t least, std::string_view what);

template <class Struct>
Struct read_sized(const void* theirs, std::string_view what, size_t least = sizeof(Struct)) {
  Struct ours{};
  copy_sized(theirs, &ours, sizeof(Struct), least, what);
  return ours;
}

}  // namespace sluice
