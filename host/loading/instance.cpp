#include "loading/instance.hpp"

#include <deque>
#include <sluice/operator.hpp>

namespace sluice {
namespace {

/// Serves a plugin's options, and holds the lists that it borrows.
struct OptionValues {
  const Plugin& plugin;
  const Json& values;
  std::deque<std::vector<int64_t>> integers;
  std::deque<std::vector<double>> reals;
  std::deque<std::vector<const char*>> strings;

  void get(const char* name, sluice_value* out) {
    const auto option = std::ranges::find(plugin.declared_options, std::string_view(name), &Option::name);
    if (option == plugin.declared_options.end())
      throw Error("it asks for the option \"", name, "\", which it does not declare");
    const Json& value = values.at(name);
    *out = value.is_null() ? sluice_value{} : convert(value, option->type);
  }

  sluice_value convert(const Json& value, int32_t type) {
    switch (type) {
      case SLUICE_VALUE_BOOL: return to_value(value.get<bool>());
      case SLUICE_VALUE_INT: return to_value(value.get<int64_t>());
      case SLUICE_VALUE_FLOAT: return to_value(value.get<double>());
      case SLUICE_VALUE_INTS: return to_value(integers.emplace_back(value.get<std::vector<int64_t>>()));
      case SLUICE_VALUE_FLOATS: return to_value(reals.emplace_back(value.get<std::vector<double>>()));
      case SLUICE_VALUE_STRINGS:
      case SLUICE_VALUE_LABELS: {
        std::vector<const char*>& list = strings.emplace_back();
        for (const Json& item : value) list.push_back(item.get_ref<const std::string&>().c_str());
        return {SLUICE_VALUE_STRINGS, static_cast<int32_t>(list.size()), nullptr, {.strings = list.data()}};
      }
      default: return to_value(value.get_ref<const std::string&>());
    }
  }
};

}  // namespace

Instance::Instance(const Plugin& plugin, const Json& options, sluice_context services)
    : plugin_(&plugin), label_(text(kind_name(plugin.kind), " \"", plugin.name, '"')) {
  OptionValues values{plugin, options};
  services.size = sizeof services;
  services.self = &values;
  services.option = callback<&OptionValues::get>;
  check(plugin.create(&services, &raw_));
  if ((raw_.save == nullptr) != (raw_.load == nullptr))
    throw BadInput(label_, ": it must have both save and load, or neither");
}

Instance::~Instance() {
  if (raw_.destroy != nullptr) raw_.destroy(raw_.self);
}

std::string Instance::save() const {
  const void* bytes = nullptr;
  size_t count = 0;
  if (has_state()) check(raw_.save(raw_.self, &bytes, &count));
  return {static_cast<const char*>(bytes), count};
}

void Instance::load(std::string_view bytes) const {
  if (has_state()) check(raw_.load(raw_.self, bytes.data(), bytes.size()));
}

}  // namespace sluice
