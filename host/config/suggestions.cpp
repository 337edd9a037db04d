#include "config/suggestions.hpp"

#include "config/options.hpp"
#include "plugins/instance.hpp"

namespace sluice {
namespace {

void suggest_options(Json& dataset, const Json& options, const Registry& registry) {
  const Json name = plugin_name_in(dataset);
  if (!name.is_string() || !registry.has(name)) return;
  if (dataset.is_string()) dataset = Json{{"plugin", name}};
  for (const auto& option : options.items()) {
    if (registry.find(name).find_option(option.key()) != nullptr && !dataset.contains(option.key()))
      dataset[option.key()] = option.value();
  }
}

}  // namespace

void add_suggestions(Json& given, const PluginChoice& model, const Registry& registry) {
  if (model.plugin->suggest == nullptr || !given.contains("data") || !given["data"].is_object()) return;
  const Json suggested = within(model.place, [&] { return parse_json(ask_for_suggestions(model), "its suggestions"); });
  if (!suggested.is_object()) throw Error(model.place, ": its suggestions must be a JSON object");
  if (suggested.contains("model")) {
    if (given["model"].is_string()) given["model"] = Json{{"plugin", given["model"]}};
    given["model"].update(suggested["model"]);
  }
  Json& data = given["data"];
  Json options = suggested.value("dataset", Json::object());
  const Json unless = suggested.value("unless", Json::object());
  for (const auto& option : unless.items()) {
    for (const Json& own : data.value("transforms", Json::array())) {
      const bool sets_it = own.is_object() && !own.value(option.key(), Json()).is_null();
      if (sets_it || std::count(option.value().begin(), option.value().end(), plugin_name_in(own)) > 0)
        options.erase(option.key());
    }
  }
  if (data.contains("train")) {
    suggest_options(data["train"], options, registry);
    // Where the training set departs from a suggestion, the validation set must follow it.
    for (const auto& option : options.items()) {
      if (data["train"].contains(option.key())) option.value() = data["train"][option.key()];
    }
  }
  if (data.contains("val")) suggest_options(data["val"], options, registry);
  for (const Json& transform : suggested.value("transforms", Json::array())) {
    Json& transforms = data["transforms"];
    if (transforms.is_null()) transforms = Json::array();
    const auto is_alike = [&](const Json& own) { return plugin_name_in(own) == plugin_name_in(transform); };
    if (transforms.is_array() && std::none_of(transforms.begin(), transforms.end(), is_alike))
      transforms.push_back(transform);
  }
}

}  // namespace sluice
