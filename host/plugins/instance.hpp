// One use of a plugin in a run.
#pragma once

#include "plugins/choice.hpp"

namespace sluice {

class Instance {
 public:
  /// `services` needs only its run, model and seams.
  Instance(const PluginChoice& choice, sluice_context services);
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  const Plugin& plugin() const { return *plugin_; }
  /// Such as `signal "loss"`.
  const std::string& label() const { return label_; }
  void* self() const { return raw_.self; }

  /// The kind's table, which must have the functions that `required` points at.
  template <class Table, class... Functions>
  Table table(Functions... required) const {
    return within(label_, [&] {
      const auto copy = read_sized<Table>(raw_.table, "table");
      if (((copy.*required == nullptr) || ...)) throw BadInput("its table lacks a required function");
      return copy;
    });
  }
  /// Turns a status from one of the plugin's functions into an error that names the plugin.
  void check(sluice_status status) const {
    if (status != SLUICE_OK) within(label_, [&] { sluice::check(status); });
  }

  bool has_state() const { return raw_.save != nullptr; }
  /// Valid until the plugin is next called.
  std::string_view save() const;
  void load(std::string_view bytes) const;

 private:
  const Plugin* plugin_;
  std::string label_;
  sluice_instance raw_ = sized<sluice_instance>();
};

/// See sluice_plugin.suggest, which the plugin must have.
std::string ask_for_suggestions(const PluginChoice& choice);

}  // namespace sluice
