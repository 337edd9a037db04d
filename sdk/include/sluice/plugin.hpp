// Declaring a plugin: its options, the context that it is created in, and the macro that writes its entry point.
#pragma once

#include <memory>
#include <optional>

#include "tensor.hpp"

namespace sluice {

/// One key beside "plugin". `fallback` is JSON text: "10", "[3, 3]", or "null" if the key may stay unset. Without a
/// fallback the key is required.
struct Option {
  const char* name = nullptr;
  int32_t type = SLUICE_VALUE_INT;
  const char* fallback = nullptr;
  const char* help = "";
  double minimum = 0;
  double maximum = 0;
  const char* choices = nullptr;
};

/// What a plugin's constructor gets. Keep `run()` if you like, but not the context.
class Context {
 public:
  explicit Context(const sluice_context& raw) : raw_(&raw) {}
  const sluice_context& raw() const { return *raw_; }
  const sluice_run& run() const { return *raw_->run; }

  bool has(const char* name) const { return value(name).type != SLUICE_VALUE_NONE; }
  bool flag(const char* name) const { return value(name, SLUICE_VALUE_BOOL).as.integer != 0; }
  int64_t integer(const char* name) const { return value(name, SLUICE_VALUE_INT).as.integer; }
  double real(const char* name) const { return value(name, SLUICE_VALUE_FLOAT).as.real; }
  std::string string(const char* name) const { return value(name, SLUICE_VALUE_STRING).as.string; }
  /// A list that is unset reads as empty.
  std::vector<int64_t> integers(const char* name) const {
    const sluice_value list = value(name, SLUICE_VALUE_INTS, true);
    return {list.as.integers, list.as.integers + list.count};
  }
  std::vector<double> reals(const char* name) const {
    const sluice_value list = value(name, SLUICE_VALUE_FLOATS, true);
    return {list.as.reals, list.as.reals + list.count};
  }
  std::vector<std::string> strings(const char* name) const {
    const sluice_value list = value(name, SLUICE_VALUE_STRINGS, true);
    return {list.as.strings, list.as.strings + list.count};
  }

 private:
  sluice_value value(const char* name) const {
    sluice_value found{};
    check(raw_->option(raw_->self, name, &found));
    return found;
  }
  sluice_value value(const char* name, int32_t type, bool may_be_unset = false) const {
    const sluice_value found = value(name);
    if (found.type != type && (!may_be_unset || found.type != SLUICE_VALUE_NONE)) {
      throw Error("option \"", name, "\" is unset, or was declared with another type");
    }
    return found;
  }

  const sluice_context* raw_;
};

struct Description {
  const char* name = nullptr;
  const char* help = "";
  int32_t accuracy = SLUICE_IDENTICAL;
  std::vector<Option> options;
};

/// The bytes of plain values, for `std::string save()`.
template <class T>
std::string to_bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

/// The reverse, for `void load(std::string_view)`.
template <class T>
std::vector<T> from_bytes(std::string_view bytes) {
  if (bytes.size() % sizeof(T) != 0) throw Error("the saved state has the wrong size");
  std::vector<T> values(bytes.size() / sizeof(T));
  if (!bytes.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

namespace detail {

/// Set by native.hpp as the library loads.
inline const char* fingerprint = nullptr;

/// The user's class, with what the host borrows from it. `self` always points at the `Plugin` base.
template <class Plugin>
struct Instance : Plugin {
  explicit Instance(const Context& context)
    requires std::is_constructible_v<Plugin, const Context&>
      : Plugin(context) {}
  explicit Instance(const Context& /*context*/) {}
  static Instance& at(void* self) { return static_cast<Instance&>(*static_cast<Plugin*>(self)); }

  typename Plugin::Table abi_table = Plugin::template make_table<Plugin>(*this);
  std::string saved_bytes;
};

template <class Plugin>
sluice_status create(const sluice_context* context, sluice_instance* out) {
  return guard([&] {
    auto* instance = new Instance<Plugin>(Context(*context));
    out->self = static_cast<Plugin*>(instance);
    out->table = &instance->abi_table;
    out->destroy = [](void* self) { delete &Instance<Plugin>::at(self); };
    if constexpr (requires { instance->save(); }) {
      out->save = [](void* self, const void** bytes, size_t* count) {
        return guard([&] {
          auto& saving = Instance<Plugin>::at(self);
          std::string_view saved;
          if constexpr (std::is_same_v<decltype(saving.save()), std::string_view>) {
            saved = saving.save();
          } else {
            saved = saving.saved_bytes = saving.save();
          }
          *bytes = saved.data();
          *count = saved.size();
        });
      };
      out->load = [](void* self, const void* bytes, size_t count) {
        return guard([&] { static_cast<Plugin*>(self)->load({static_cast<const char*>(bytes), count}); });
      };
    }
  });
}

template <class Plugin>
const sluice_plugin* describe(const sluice_host* given, const Description& about) {
  host = given;
  static std::vector<sluice_option> options;
  options.clear();
  for (const Option& o : about.options) {
    options.push_back(sized<sluice_option>(o.name, o.type, o.fallback, o.help, o.choices, o.minimum, o.maximum));
  }
  static sluice_plugin plugin;
  plugin = {sizeof(sluice_plugin), SLUICE_ABI_MAJOR, SLUICE_ABI_MINOR, Plugin::kind,
            about.accuracy,        about.name,       about.help,       options.data(),
            options.size(),        fingerprint,      create<Plugin>};
  if constexpr (requires { &Plugin::suggest; }) {
    plugin.suggest = [](const sluice_context* context, const char** json) {
      static std::string suggested;
      return guard([&] {
        suggested = Plugin::suggest(Context(*context));
        *json = suggested.c_str();
      });
    };
  }
  if constexpr (requires { &Plugin::propose; }) {
    plugin.propose = [](const char* request, const char** answer) {
      static std::string proposed;
      return guard([&] {
        proposed = Plugin::propose(request);
        *answer = proposed.c_str();
      });
    };
  }
  return &plugin;
}

}  // namespace detail
}  // namespace sluice

/// Exports `Class`, which derives from Model, Dataset, Transform, Signal, Logger or Optimization. The other arguments
/// fill in a Description. The class may have a constructor from `const Context&`, and may keep state in checkpoints
/// through `std::string save()` and `void load(std::string_view)`. To spare a copy, `save` may return a view of its
/// own.
#define SLUICE_PLUGIN(Class, ...)                                                    \
  extern "C" const sluice_plugin* sluice_plugin_entry(const sluice_host* given) {    \
    return sluice::detail::describe<Class>(given, sluice::Description{__VA_ARGS__}); \
  }
