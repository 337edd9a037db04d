#include "config/config.hpp"

#include "config/implied.hpp"
#include "config/overrides.hpp"
#include "config/typed.hpp"

namespace sluice {
namespace {

constexpr size_t max_config_bytes = size_t{4} << 20U;

bool are_stored_configs_trusted = false;

/// A stored config has had the model's suggestions already, and asking again might need the network. Neither it nor a
/// recording's need have a model.
enum class Use : uint8_t { training, as_it_is };

Json read_config(const fs::path& file) {
  try {
    return parse_json(read_text_file(file, max_config_bytes), file);
  } catch (const BadInput&) {
    const std::set<std::string> of_tables{".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"};
    if (!of_tables.contains(lower_case(file.extension().string()))) throw;
    throw BadInput(file, ": is a table, not a config; `sluice audit` takes it, and writes a config to start from");
  }
}

/// Null if the key is absent.
Json lookup(const Json& given, const std::string& path) {
  return given.contains(pointer_to(path)) ? given[pointer_to(path)] : Json();
}

class Resolver {
 public:
  Resolver(const Json& given, const Origin& origin, const Registry& registry, Use use)
      : given_(given), origin_(origin), registry_(registry), use_(use) {
    for (const Section& section : sections()) {
      if (!section.path.empty()) all_keys_.push_back(section.path);
      for (const Option& option : section.options) all_keys_.push_back(child_of(section.path, option.name));
    }
    for (const PluginKey& key : plugin_keys()) {
      all_keys_.push_back(key.path);
      const Json entry = lookup(given, key.path);
      for (const Json& each : entry.is_array() ? entry : Json::array({entry})) list_options_of(each, key);
    }
  }

  Json resolve() const {
    Json values;
    for (const Section& section : sections()) values[pointer_to(section.path)] = resolve_section(section);
    for (const PluginKey& key : plugin_keys()) values[pointer_to(key.path)] = resolve_plugins(key);
    complete_optimizer(values["optimizer"]);
    complete_schedule(values["schedule"]);
    const bool monitors = values["keep_best"] == true || !values["early_stopping"].is_null();
    if (monitors && !values["monitor"].get<std::string>().starts_with("train.") && values["data"]["val"].is_null()) {
      refuse("monitor", R"(needs validation data; add data.val, or set it to "train.loss")");
    }
    return values;
  }

  /// Only the model, which may have a say in the rest.
  Json resolve_model() const { return resolve_plugins(plugin_keys().front()); }

 private:
  [[noreturn]] void refuse(const std::string& key, const std::string& problem) const {
    throw BadInput(origin_.place(key), ": ", problem);
  }

  void list_options_of(const Json& entry, const PluginKey& key) {
    const Json name = plugin_name_in(entry);
    if (!name.is_string() || !registry_.has(name)) return;
    const std::string path = key.is_list ? child_of(key.path, name.get<std::string>()) : key.path;
    for (const Option& option : options_of(registry_.find(name))) all_keys_.push_back(child_of(path, option.name));
  }

  Json resolve_section(const Section& section) const {
    Json given = lookup(given_, section.path);
    if (given.is_null() && section.optional) return nullptr;
    if (given.is_null()) given = Json::object();
    if (given.is_string() && has_short_form(section)) given = Json{{section.options.front().name, given}};
    std::vector<std::string> nested;
    for (const Section& other : sections()) {
      if (section.path.empty() && !other.path.empty()) nested.push_back(other.path);
    }
    for (const PluginKey& key : plugin_keys()) {
      if (parent_of(key.path) == section.path) nested.push_back(last_key_of(key.path));
    }
    if (section.path.empty()) nested.emplace_back("$schema");
    return resolve_options(given, section.options, section.path, origin_, nested, all_keys_);
  }

  Json resolve_plugins(const PluginKey& key) const {
    Json given = lookup(given_, key.path);
    if (given.is_null()) {
      if (key.required && (use_ == Use::training || key.kind != SLUICE_KIND_MODEL))
        refuse(key.path, text("is required; name a ", kind_name(key.kind), " plugin (see sluice plugins)"));
      return key.is_list ? Json::array() : Json();
    }
    if (key.path == "data.val") {
      if (given.is_number() && given >= 1)
        refuse(key.path, text(shown(given), " is too large; use a fraction, such as 0.2"));
      if (given.is_number()) given = Json{{"fraction", given}};
      if (given.contains("fraction") && !given.contains("plugin"))
        return resolve_options(given, fraction_options(), key.path, origin_);
    }
    if (!key.is_list) return resolve_plugin(given, key, key.path);
    if (!given.is_array()) refuse(key.path, text("expected a list, not ", shown(given), "; put it in [brackets]"));
    Json list = Json::array();
    std::set<std::string> names;
    for (const Json& entry : given) {
      const std::string path = child_of(key.path, text(list.size()));
      list.push_back(resolve_plugin(entry, key, path));
      // One that runs a file may come once for each.
      const bool listens = key.kind == SLUICE_KIND_SIGNAL || key.kind == SLUICE_KIND_LOGGER;
      const Json file = listens ? list.back().value("path", Json()) : Json();
      const fs::path name = fs::path(file.is_string() ? file.get<std::string>() : "").filename();
      if (!names.insert(text(dump(list.back()["plugin"]), name)).second && key.kind != SLUICE_KIND_TRANSFORM) {
        refuse(path,
               text(shown(list.back()["plugin"]), " is listed twice",
                    name.empty() ? "; keep only one"
                                 : text(" with a file named ", name, "; rename one of the files, or keep only one")));
      }
    }
    return list;
  }

  Json resolve_plugin(const Json& entry, const PluginKey& key, const std::string& path) const {
    const Json given = entry.is_string() ? Json{{"plugin", entry}} : entry;
    if (!given.is_object() || !given.value("plugin", Json()).is_string()) {
      refuse(path,
             text("expected a plugin's name, or an object with its name under the key \"plugin\", not ", shown(entry)));
    }
    if (key.kind == SLUICE_KIND_DATASET && entry.is_string() &&
        entry.get<std::string>().find_first_of("./") != std::string::npos)
      refuse(path, text(shown(entry), R"( is no plugin's name; for a file, write {"plugin": NAME, "path": )",
                        shown(entry), '}'));
    const Plugin* plugin = within(origin_.place(path), [&] { return &registry_.find(given["plugin"], key.kind); });
    Json resolved{{"plugin", plugin->name}};
    resolved.update(resolve_options(given, options_of(*plugin), path, origin_, {"plugin"}, all_keys_));
    return resolved;
  }

  /// Gives `key` its default where it applies. Where it does not, a value is refused rather than ignored.
  void complete(Json& section, const std::string& path, const char* key, bool applies, const Json& fallback) const {
    if (applies && section[key].is_null()) section[key] = fallback;
    if (applies) return;
    if (!section[key].is_null())
      refuse(child_of(path, key), text("does not apply to ", shown(section["name"]), "; remove it"));
    section.erase(key);
  }

  void complete_optimizer(Json& optimizer) const {
    const bool sgd = optimizer["name"] == "sgd";
    complete(optimizer, "optimizer", "weight_decay", true, optimizer["name"] == "adamw" ? 0.01 : 0.0);
    complete(optimizer, "optimizer", "momentum", sgd, 0.0);
    complete(optimizer, "optimizer", "nesterov", sgd, false);
    complete(optimizer, "optimizer", "betas", !sgd, {0.9, 0.999});
    complete(optimizer, "optimizer", "eps", !sgd, 1e-8);
    if (!sgd && optimizer["betas"].size() != 2) refuse("optimizer.betas", "expected two numbers, such as [0.9, 0.999]");
    if (sgd && optimizer["nesterov"] == true && optimizer["momentum"] == 0) {
      refuse("optimizer.nesterov", "needs momentum; set optimizer.momentum, such as to 0.9");
    }
    Json& groups = optimizer["groups"];
    if (!groups.is_array())
      refuse("optimizer.groups", R"(expected a list, such as [{"match": "classifier.*", "lr": 0.001}])");
    for (size_t i = 0; i < groups.size(); ++i)
      groups[i] = resolve_options(groups[i], group_options(), text("optimizer.groups.", i), origin_);
  }

  void complete_schedule(Json& schedule) const {
    const bool stepped = schedule["name"] == "step";
    complete(schedule, "schedule", "min_lr", schedule["name"] == "cosine" || schedule["name"] == "linear", 0.0);
    complete(schedule, "schedule", "gamma", stepped, 0.1);
    complete(schedule, "schedule", "every_epochs", stepped, nullptr);
    if (stepped && schedule["every_epochs"].is_null())
      refuse("schedule.every_epochs", R"(is required for "step"; add it)");
  }

  const Json& given_;
  const Origin& origin_;
  const Registry& registry_;
  Use use_;
  std::vector<std::string> all_keys_;
};

/// The folders must be known before any plugin is, so this key is read ahead of the rest.
std::vector<fs::path> plugin_folders_in(Json given, Origin origin, const std::vector<Override>& overrides) {
  for (const Override& change : overrides) {
    if (change.kind == Override::Kind::set && change.argument.starts_with("plugin_path"))
      apply_set(given, change.argument, origin);
  }
  std::vector<fs::path> folders;
  for (const Json& folder : given.value("plugin_path", Json::array())) {
    if (folder.is_string()) folders.push_back(origin.locate("plugin_path", folder));
  }
  return folders;
}

Config resolve(Json given, Origin origin, const std::vector<Override>& overrides, std::vector<fs::path> plugin_folders,
               const std::vector<const Plugin*>& added, Use use, const Json& begun = {}) {
  if (!given.is_object()) throw BadInput(origin.file, R"(: expected an object, such as {"model": ..., "data": ...})");
  std::ranges::copy(plugin_folders_in(given, origin, overrides), std::back_inserter(plugin_folders));
  Registry registry(std::move(plugin_folders));
  for (const Plugin* plugin : added) registry.add(*plugin);
  std::set<std::string> implied;
  if (use == Use::training) add_implied_settings(given, begun, overrides, registry, implied);
  expand_all(given, registry, implied);
  for (const Override& change : overrides) {
    if (change.kind == Override::Kind::set) {
      apply_set(given, change.argument, origin);
      expand_all(given, registry, implied);
    } else {
      switch_optimizations(given, change, registry, implied);
    }
  }
  if (Json& loss = given["loss"]; (loss.is_null() || loss.is_object()) && loss["plugin"].is_null())
    loss["plugin"] = default_loss().name;
  if (use == Use::training) {
    const Json model = Resolver(given, origin, registry, use).resolve_model();
    add_suggestions(given, typed_choice(model, "model", origin, registry), registry);
  }
  Json resolved = Resolver(given, origin, registry, use).resolve();
  if (use == Use::training) {
    const DataSettings data = typed_settings(resolved, origin, registry, implied).data;
    if (choose_splits(given, data) || ignore_group_column(given, begun, data))
      resolved = Resolver(given, origin, registry, use).resolve();
  }
  resolved["plugin_path"] = registry.folders();
  return {typed_settings(resolved, origin, registry, implied), origin, resolved};
}

void remove_plugin(std::vector<PluginChoice>& choices, Json& entries, std::string_view name) {
  std::erase_if(choices, [&](const PluginChoice& choice) { return choice.plugin->name == name; });
  std::erase_if(entries.get_ref<Json::array_t&>(), [&](const Json& entry) { return entry["plugin"] == name; });
}

}  // namespace

Config resolve_config(Json given, Origin origin, const std::vector<Override>& overrides,
                      std::vector<fs::path> plugin_folders, const std::vector<const Plugin*>& added) {
  return resolve(std::move(given), std::move(origin), overrides, std::move(plugin_folders), added, Use::training);
}

void Config::remove_optimization(std::string_view name) {
  remove_plugin(settings.optimizations, resolved["optimizations"], name);
}

void Config::remove_signal(std::string_view name) { remove_plugin(settings.signals, resolved["signals"], name); }

std::string dataset_like_training(const Config& config, const fs::path& path) {
  Json dataset = config.resolved["data"]["train"];
  std::vector<const char*> paths;
  for (const Option& option : config.settings.data.train.plugin->declared_options) {
    if (option.type == SLUICE_VALUE_PATH) paths.push_back(option.name);
  }
  if (paths.empty())
    throw BadInput("the training set's plugin takes no path; give the dataset as a JSON object instead");
  for (const char* name : paths) dataset.erase(name);
  dataset[paths.front()] = fs::absolute(path);
  return dump(dataset);
}

StoredConfig read_stored_config(const fs::path& file) {
  // It may be a link to any file of the reader's, so no message quotes it.
  StoredConfig stored{Json::parse(read_text_file(file, max_config_bytes), nullptr, false, true),
                      {file, fs::absolute(file).parent_path(), {}},
                      !are_stored_configs_trusted};
  if (!stored.given.is_object()) refuse_damaged(file);
  std::vector<fs::path> named = plugin_folders_in(stored.given, stored.origin, {});
  std::erase_if(named, [](const fs::path& path) { return !fs::is_directory(path); });
  stored.given["plugin_path"] = stored.is_distrusted ? std::vector<fs::path>() : named;
  if (stored.is_distrusted && !named.empty())
    stored.advice = text(". The run names plugins in ", named, "; to load them, add --trust");
  return stored;
}

Config load_stored_config(const fs::path& file, const std::vector<Override>& overrides,
                          const std::vector<fs::path>& plugin_folders) {
  StoredConfig stored = read_stored_config(file);
  stored.given.erase("rankers");  // they have no say in the model or the data
  try {
    Config config = resolve(stored.given, stored.origin, overrides, plugin_folders, {}, Use::as_it_is);
    config.run_folder = stored.origin.folder;
    config.is_distrusted = stored.is_distrusted;
    return config;
  } catch (const BadInput& error) {
    throw BadInput(error.what(), stored.advice);
  }
}

void trust_stored_configs() { are_stored_configs_trusted = true; }

Config load_recording_config(const ConfigSource& source) {
  return resolve(read_config(source.file), {source.file, fs::current_path(), {}}, {}, {}, {}, Use::as_it_is);
}

Config load_config(const ConfigSource& source, const Json& begun) {
  return resolve(read_config(source.file), {source.file, fs::absolute(source.file).parent_path(), {}}, source.overrides,
                 source.plugin_folders, {}, Use::training, begun);
}

}  // namespace sluice
