#include "cli/commands.hpp"
#include "config/schema.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

Json as_json(const Plugin& plugin) {
  Json described{{"name", plugin.name},
                 {"kind", kind_name(plugin.kind)},
                 {"help", plugin.help},
                 {"file", plugin.file},
                 {"abi", text(plugin.abi_major, '.', plugin.abi_minor)},
                 {"options", Json::object()}};
  if (plugin.kind == SLUICE_KIND_OPTIMIZATION) described["results"] = accuracy_name(plugin.accuracy);
  for (const Option& option : options_of(plugin)) {
    described["options"][option.name] = option_schema(option);
    described["options"][option.name]["required"] = option.fallback == nullptr;
  }
  return described;
}

std::string in_detail(const Plugin& plugin) {
  std::vector<std::vector<std::string>> rows{{"option", "takes", "default", ""}};
  for (const Option& option : options_of(plugin)) {
    rows.push_back({option.name, option.choices != nullptr ? joined(choices_of(option), " | ") : type_name(option),
                    option.fallback != nullptr ? option.fallback : "required", option.help});
  }
  return text(plugin.name, " (", kind_name(plugin.kind), "): ", plugin.help, '\n',
              plugin.kind == SLUICE_KIND_OPTIMIZATION ? text("Results: ", accuracy_name(plugin.accuracy), '\n') : "",
              "File: ", plugin.file, "\n\n", rows.size() > 1 ? aligned(rows, "  ") : "It has no options.\n");
}

}  // namespace

void list_plugins(const std::vector<fs::path>& folders, const std::string& name, bool json) {
  const Registry registry(folders);
  if (!name.empty()) {
    print(json ? dump(as_json(registry.find(name)), 2) + '\n' : in_detail(registry.find(name)));
    return;
  }
  Json list = Json::array();
  std::vector<std::vector<std::string>> rows;
  for (const Plugin* plugin : registry.all()) {
    list.push_back(as_json(*plugin));
    rows.push_back({kind_name(plugin->kind), plugin->name, plugin->help});
  }
  print(json ? dump(list, 2) + '\n' : aligned(rows));
}

}  // namespace sluice
