#include "plugins/instance.hpp"

#include <deque>
#include <sluice/operator.hpp>

namespace sluice {
namespace {

/// Serves a plugin's options, and holds the lists that it borrows.
struct OptionServer {
  const PluginChoice& choice;
  std::deque<std::vector<const char*>> lists;

  void get(const char* name, sluice_value* out) {
    if (choice.plugin->find_option(name) == nullptr)
      throw Error("it asks for the option \"", name, "\", which it does not declare");
    *out = std::visit([&](const auto& value) { return convert(value); }, choice.options.at(name));
  }

  static sluice_value convert(std::monostate /*unset*/) { return {}; }
  static sluice_value convert(const auto& value) { return to_value(value); }
  sluice_value convert(const std::vector<std::string>& strings) {
    std::vector<const char*>& list = lists.emplace_back();
    for (const std::string& item : strings) list.push_back(item.c_str());
    return {SLUICE_VALUE_STRINGS, static_cast<int32_t>(list.size()), nullptr, {.strings = list.data()}};
  }
};

}  // namespace

std::string ask_for_suggestions(const PluginChoice& choice) {
  OptionServer options{choice};
  const sluice_context context{.size = sizeof context, .self = &options, .option = callback<&OptionServer::get>};
  const char* json = nullptr;
  check(choice.plugin->suggest(&context, &json));
  return json != nullptr ? json : "{}";
}

Instance::Instance(const PluginChoice& choice, sluice_context services)
    : plugin_(choice.plugin), label_(text(kind_name(plugin_->kind), " \"", plugin_->name, '"')) {
  OptionServer options{choice};
  services.size = sizeof services;
  services.self = &options;
  services.option = callback<&OptionServer::get>;
  check(plugin_->create(&services, &raw_));
  if ((raw_.save == nullptr) != (raw_.load == nullptr))
    throw BadInput(label_, ": it must have both save and load, or neither");
}

Instance::~Instance() {
  if (raw_.destroy != nullptr) raw_.destroy(raw_.self);
}

std::string_view Instance::save() const {
  const void* bytes = nullptr;
  size_t count = 0;
  if (has_state()) check(raw_.save(raw_.self, &bytes, &count));
  return {static_cast<const char*>(bytes), count};
}

void Instance::load(std::string_view bytes) const {
  if (has_state()) check(raw_.load(raw_.self, bytes.data(), bytes.size()));
}

}  // namespace sluice
