#include "config/splits.hpp"

namespace sluice {
namespace {

bool name_one_dataset(const PluginChoice& first, const PluginChoice& second) {
  const auto& options = first.plugin->declared_options;
  const auto path = std::ranges::find(options, SLUICE_VALUE_PATH, &Option::type);
  if (first.plugin != second.plugin || path == options.end()) return false;
  const auto* own = std::get_if<std::string>(&first.options.at(path->name));
  const auto* other = std::get_if<std::string>(&second.options.at(path->name));
  std::error_code absent;
  return own != nullptr && other != nullptr && fs::equivalent(*own, *other, absent);
}

}  // namespace

bool choose_splits(Json& given, const DataSettings& settings) {
  if (!settings.val || settings.train.plugin->find_option("split") == nullptr ||
      !name_one_dataset(settings.train, *settings.val))
    return false;
  Json& train = given["data"]["train"];
  Json& val = given["data"]["val"];
  if (!train.is_object() || !val.is_object()) return false;
  const auto choose = [](Json& dataset, const char* split, const Json& other) {
    if (!dataset.value("split", Json()).is_null() || other.value("split", Json()) == split) return false;
    dataset["split"] = split;
    return true;
  };
  const bool has_chosen_val = choose(val, "val", train);
  return choose(train, "train", val) || has_chosen_val;
}

}  // namespace sluice
