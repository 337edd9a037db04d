#include "plugins/registry.hpp"

#include <algorithm>
#include <ranges>

#include "terminal/messages.hpp"

namespace sluice {

Registry::Registry(std::vector<fs::path> folders) {
  for (const fs::path& file : files_in(bundled_folder(), ".so")) files_[file.stem()] = file;
  const char* variable = std::getenv("SLUICE_PLUGIN_PATH");
  for (const auto part : std::views::split(std::string_view(variable != nullptr ? variable : ""), ':')) {
    const fs::path folder(std::string(part.begin(), part.end()));
    if (fs::is_directory(folder)) folders.push_back(folder);
  }
  for (const fs::path& given : folders) {
    if (!fs::is_directory(given))
      throw BadInput(given, ": is not a folder; name the folder that holds the plugin's .so file");
    const fs::path folder = fs::canonical(given);
    if (folder == bundled_folder() || std::ranges::count(folders_, folder) > 0) continue;
    folders_.push_back(folder);
    for (const fs::path& file : files_in(folder, ".so")) {
      const Plugin& plugin = load_plugin(file);
      const auto [entry, is_new] = files_.emplace(plugin.name, plugin.file);
      if (!is_new && entry->second != plugin.file) {
        throw BadInput(file, ": its name \"", plugin.name, "\" is taken by ", entry->second,
                       "; rename or remove one of them");
      }
    }
  }
}

const Plugin& Registry::find(const std::string& name, int32_t kind) const {
  const auto found = files_.find(name);
  const Plugin* plugin = added_.contains(name)   ? added_.at(name)
                         : found != files_.end() ? &load_plugin(found->second)
                                                 : nullptr;
  if (plugin != nullptr && (kind == 0 || plugin->kind == kind)) return *plugin;
  std::vector<std::string> names;
  for (const Plugin* known : all(kind)) names.emplace_back(known->name);
  if (plugin != nullptr) {
    throw BadInput('"', name, "\" is of the kind ", kind_name(plugin->kind), ", not ", kind_name(kind), "; ",
                   suggestion("", names));
  }
  throw BadInput("unknown ", kind != 0 ? text(kind_name(kind), ' ') : "", "plugin \"", name, "\"; ",
                 suggestion(name, names), " (--plugin-path adds a folder of your own)");
}

std::vector<const Plugin*> Registry::all(int32_t kind) const {
  std::vector<const Plugin*> plugins;
  for (const auto& [name, file] : files_) {
    const Plugin& plugin = load_plugin(file);
    if (kind == 0 || plugin.kind == kind) plugins.push_back(&plugin);
  }
  std::ranges::stable_sort(plugins, {}, &Plugin::kind);
  return plugins;
}

bool Registry::is_bundled(const Plugin& plugin) const {
  return files_.at(plugin.name).parent_path() == bundled_folder();
}

}  // namespace sluice
