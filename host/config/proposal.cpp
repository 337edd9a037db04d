#include "config/proposal.hpp"

#include "config/overrides.hpp"
#include "files/typed_text.hpp"
#include "libtorch/backend.hpp"
#include "ranks/machine.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

std::string existing(const fs::path& path) {
  if (path.empty()) return "";
  if (!fs::exists(path) && !may_be_pattern(path.native())) throw BadInput(path, ": does not exist; check the path");
  const fs::path full = Origin{"", fs::current_path(), {}}.locate("", path);
  if (!is_utf8(full.string())) throw BadInput(full, ": its path is not UTF-8, so no config can hold it; rename it");
  return full;
}

Json request_for(const UnknownData& data, const ConfigSource& source, const Registry& registry) {
  Json set = Json::object();
  for (const Override& change : source.overrides) {
    Origin unused;
    const bool matters = change.argument.starts_with("data.train.") || change.argument.starts_with("device=");
    if (change.kind == Override::Kind::set && matters) apply_set(set, change.argument, unused);
  }
  if (Json::parse(data.val.string(), nullptr, false).is_number_float() && !fs::exists(data.val))
    throw BadInput("--val names data; to hold out a part, use --set data.val=", data.val);
  const bool is_plugin = registry.has(data.model) && !fs::is_directory(data.model);
  const Json device = set.value("device", Json());
  Json request{{"path", existing(data.path)},
               {"val", existing(data.val)},
               {"model", fs::is_directory(data.model) ? existing(data.model) : data.model},
               {"model_is_plugin", is_plugin},
               {"label", data.label},
               {"text", data.text},
               {"file", data.file},
               {"images", existing(data.images)},
               {"has_accelerator", backend::find_device(device.is_string() ? device : "auto", 0) != cpu},
               {"cores", usable_cores()}};
  for (const char* key :
       {"label", "text", "file", "encoding", "decimal", "task", "label_separator", "split", "subset", "sheet"}) {
    const Json value = set.value(pointer_to(child_of("data.train", key)), Json());
    if (value.is_string()) request[key] = value;
  }
  if (set.value(pointer_to("data.train.quotes"), Json()) == false) request["quotes"] = false;
  for (const char* key : {"ignore", "numeric", "categorical", "labels"}) {
    const Json names = set.value(pointer_to(child_of("data.train", key)), Json());
    if (names.is_array() && std::ranges::all_of(names, &Json::is_string)) request[key] = names;
  }
  return request;
}

/// A plugin's refusal counts only if no other can read the data.
Json best_answer(const Json& request, const Registry& registry) {
  const Quiet quiet;  // training will say it all again
  Json best;
  std::exception_ptr refusal;
  for (const Plugin* plugin : registry.all(SLUICE_KIND_DATASET)) {
    if (plugin->propose == nullptr) continue;
    try {
      const char* text_of_answer = "";
      check(plugin->propose(dump(request).c_str(), &text_of_answer));
      if (*text_of_answer == '\0') continue;
      const Json answer = parse_json(text_of_answer, text("the answer of \"", plugin->name, '"'));
      if (!answer.contains("config") || !answer.value("fit", Json()).is_number())
        throw Error("the dataset \"", plugin->name, R"(" must answer with a "fit" and a "config")");
      if (best.is_null() || answer["fit"] > best["fit"]) best = answer;
    } catch (const BadInput&) {
      if (!refusal) refusal = std::current_exception();
    }
  }
  if (best.is_null() && refusal) std::rethrow_exception(refusal);
  return best;
}

std::vector<std::string> sentences_in(const Json& answer, const char* key) {
  std::vector<std::string> sentences;
  for (const Json& each : answer.value(key, Json::array()))
    sentences.push_back(each.is_string() ? each.get<std::string>() : dump(each));
  return sentences;
}

/// What was set is taken from the checked config, where a path no longer depends on the working folder.
void write_overrides_into(Json& given, const Config& checked, const std::vector<Override>& overrides) {
  Origin origin;
  for (const Override& change : overrides) {
    const bool is_of_optimizations = change.kind != Override::Kind::set || change.argument.starts_with("optimizations");
    if (is_of_optimizations) {
      given["optimizations"] = checked.resolved["optimizations"];
    } else if (change.argument.starts_with("signals.") && !given.contains("signals")) {
      given["signals"] = checked.resolved["signals"];
    } else {
      apply_set(given, change.argument, origin);
    }
  }
  for (const std::string& key : origin.set_on_command_line) {
    const Json::json_pointer at = pointer_to(key);
    if (given.contains(at) && checked.resolved.contains(at)) given[at] = checked.resolved[at];
  }
  if (!checked.resolved["plugin_path"].empty()) given["plugin_path"] = checked.resolved["plugin_path"];
}

}  // namespace

ProposedConfig propose_config(const UnknownData& data, const ConfigSource& source) {
  const Registry registry(source.plugin_folders);
  const Json request = request_for(data, source, registry);
  Json answer = best_answer(request, registry);
  if (answer.is_null()) {
    throw BadInput(
        data.path,
        ": is nothing that audit knows. Name a folder with a subfolder of photos for each class, photos with "
        "COCO, Pascal VOC or YOLO annotations (the last needs a YAML file with \"train\" and \"names\"), or a CSV, "
        "JSON Lines, Parquet or Excel table of photos, texts or values, a Hugging Face dataset's folder, or tar "
        "shards. For other data, write a config for `sluice train`");
  }
  for (const std::string& note : sentences_in(answer, "notes")) info(note);
  Json& given = answer["config"];
  const Origin origin{data.path, fs::current_path(), {}};
  std::vector<Override> overrides = source.overrides;
  if (request.contains("ignore") &&
      given.contains(pointer_to("data.train.ignore")))  // the answer has added to that list
    std::erase_if(overrides, [](const Override& change) { return change.argument.starts_with("data.train.ignore="); });
  write_overrides_into(given, resolve_config(given, origin, overrides, source.plugin_folders), overrides);
  return {given, sentences_in(answer, "giveaways")};
}

}  // namespace sluice
