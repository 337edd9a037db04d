#include "config/overrides.hpp"

#include <ranges>

namespace sluice {
namespace {

std::vector<std::string> split(std::string_view words, char separator) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(words, separator)) parts.emplace_back(trimmed({part.begin(), part.end()}));
  return parts;
}

Json::iterator find_named(Json& list, const std::string& name) {
  return std::find_if(list.begin(), list.end(), [&](const Json& entry) { return plugin_name_in(entry) == name; });
}

bool is_plugin_list(const std::string& path) {
  return std::ranges::any_of(plugin_keys(), [&](const PluginKey& key) { return key.is_list && key.path == path; });
}

Json& enter(Json& node, const std::string& path, const std::string& key) {
  if (node.is_null() && is_plugin_list(path)) node = Json::array();
  if (node.is_array()) {
    size_t position = 0;
    if (std::from_chars(key.data(), key.data() + key.size(), position).ptr == key.data() + key.size()) {
      if (position >= node.size()) throw BadInput(path, " has only ", node.size(), " entries, numbered from 0");
      return node[position];
    }
    if (!is_plugin_list(path)) throw BadInput(path, " is a list; name an entry by its position");
    if (find_named(node, key) == node.end()) node.push_back(key);
    return *find_named(node, key);
  }
  if (node.is_string()) {
    const auto section = std::ranges::find(sections(), path, &Section::path);
    node = Json{{section != sections().end() ? section->options.front().name : "plugin", node}};
  }
  if (node.is_number() && path == "data.val") node = Json{{"fraction", node}};
  if (!node.is_null() && !node.is_object()) throw BadInput(path, " is ", shown(node), ", which has no keys");
  return node[key];
}

void add_all(Json& list, const Registry& registry, std::set<std::string>& implied) {
  for (const Plugin* plugin : registry.all(SLUICE_KIND_OPTIMIZATION)) {
    if (!registry.is_bundled(*plugin) || plugin->accuracy == SLUICE_APPROXIMATE) continue;
    if (find_named(list, plugin->name) != list.end()) continue;
    list.push_back(plugin->name);
    implied.insert(plugin->name);
  }
}

}  // namespace

void apply_set(Json& given, const std::string& assignment, Origin& origin) {
  within(text("--set ", assignment), [&] {
    const size_t equals = assignment.find('=');
    const std::vector<std::string> keys = split(assignment.substr(0, equals), '.');
    if (equals == std::string::npos || keys.empty() || keys.size() > 8 || std::ranges::count(keys, "") > 0) {
      throw BadInput("write it as KEY.PATH=VALUE, such as optimizer.lr=0.01");
    }
    Json* node = &given;
    std::string path;
    for (const std::string& key : keys) {
      node = &enter(*node, path, key);
      path = child_of(path, key);
    }
    const std::string value = assignment.substr(equals + 1);
    const bool is_json = value.starts_with('[') || value.starts_with('{') || Json::accept(value);
    *node = is_json ? parse_json(value, "the value") : Json(value);
    origin.set_on_command_line.insert(path);
  });
}

void expand_all(Json& given, const Registry& registry, std::set<std::string>& implied) {
  if (!given.contains("optimizations")) return;
  Json& list = given["optimizations"];
  if (list == "all") list = Json::array({"all"});
  if (!list.is_array() || find_named(list, "all") == list.end()) return;
  list.erase(find_named(list, "all"));
  add_all(list, registry, implied);
}

void switch_optimizations(Json& given, const Override& change, const Registry& registry,
                          std::set<std::string>& implied) {
  const bool enable = change.kind == Override::Kind::enable;
  Json& list = given["optimizations"];
  if (list.is_null()) list = Json::array();
  if (!list.is_array()) return;  // the check that follows reports it
  for (const std::string& name : split(change.argument, ',')) {
    if (name == "all") {
      if (enable) {
        add_all(list, registry, implied);
      } else {
        list.clear();
      }
      continue;
    }
    implied.erase(name);
    if (const auto entry = find_named(list, name); entry != list.end()) {
      if (!enable) list.erase(entry);
      continue;
    }
    within(enable ? "--enable" : "--disable", [&] { registry.find(name, SLUICE_KIND_OPTIMIZATION); });
    if (enable) list.push_back(name);
  }
}

}  // namespace sluice
