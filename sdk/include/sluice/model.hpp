// Writing a model: declare parameters in the constructor, compute in `void forward(const Pass&)`. Optionally
// write `static std::string suggest(const Context&)`; see sluice_plugin.suggest. Likewise
// `void write_folder(const char* weights, const char* folder)`; see sluice_model.write_folder.
#pragma once

#include "batch.hpp"
#include "plugin.hpp"

namespace sluice {

/// Registers a parameter or buffer and returns it on the run's device.
inline Tensor declare(const Context& context, const std::string& name, const Tensor& initial,
                      int32_t role = SLUICE_TRAINABLE) {
  const sluice_model_builder& builder = *context.raw().model;
  sluice_tensor* declared = nullptr;
  check(builder.declare(builder.self, name.c_str(), role, initial.get(), &declared));
  return Tensor::borrow(declared);
}

/// The shape of one sample's input.
inline Shape input_shape(const sluice_run& run) {
  return {run.data->input.shape, run.data->input.shape + run.data->input.rank};
}

/// The number of the data's input with this name, for Pass::input. Refuses data that has none.
inline int64_t find_input(const sluice_run& run, std::string_view name) {
  std::vector<std::string_view> names;
  for (int64_t index = 0; index < run.data->input_count; ++index) {
    if (names.emplace_back(run.data->inputs[index].name) == name) return index;
  }
  throw BadInput("it needs an input named \"", name, "\", but the data has ",
                 names.empty() ? "one without a name" : text(names), "; choose another dataset or model");
}

class Pass {
 public:
  explicit Pass(const sluice_pass& raw) : raw_(&raw) {}
  const sluice_pass& raw() const { return *raw_; }
  bool training() const { return (raw_->flags & SLUICE_PASS_TRAINING) != 0; }
  Tensor inputs() const { return slot(*raw_->batch, SLUICE_INPUTS); }
  /// One of several inputs; see find_input.
  Tensor input(int64_t index) const { return slot(*raw_->batch, input_slot(index)); }
  /// Empty when predicting without labels.
  Tensor targets() const { return slot(*raw_->batch, SLUICE_TARGETS); }
  /// One of the batch's named fields. A model that reads any is not static.
  Tensor field(std::string_view name) const { return require_field(*raw_->batch, name); }
  void output(const char* name, const Tensor& tensor) const { check(raw_->output(raw_->self, name, tensor.get())); }
  /// Shows `activation` to any signal that is listening, and returns it.
  Tensor layer(const std::string& name, Tensor activation) const {
    if (raw_->layer != nullptr) check(raw_->layer(raw_->self, name.c_str(), activation.get()));
    return activation;
  }

 private:
  const sluice_pass* raw_;
};

struct Model {
  static constexpr int32_t kind = SLUICE_KIND_MODEL;
  using Table = sluice_model;

  const char* loss_name = "custom";
  /// See SLUICE_MODEL_STATIC.
  bool is_static = false;
  /// See SLUICE_MODEL_NAMED_INPUTS.
  bool takes_named_inputs = false;
  /// See SLUICE_MODEL_RUNS_GRAPHS.
  bool runs_graphs = false;
  /// See SLUICE_MODEL_VARYING_TARGETS.
  bool takes_varying_targets = false;
  /// See SLUICE_MODEL_ADAPTER.
  bool is_adapter = false;

  template <class Plugin>
  static Table make_table(const Model& model) {
    const auto forward = [](void* self, const sluice_pass* pass) {
      return guard([&] { static_cast<Plugin*>(self)->forward(Pass(*pass)); });
    };
    uint32_t flags = model.takes_named_inputs ? SLUICE_MODEL_NAMED_INPUTS : 0;
    if (model.is_static)
      flags |= model.takes_named_inputs ? SLUICE_MODEL_STATIC_WITH_NAMED_INPUTS : SLUICE_MODEL_STATIC;
    if (model.runs_graphs) flags |= SLUICE_MODEL_RUNS_GRAPHS;
    if (model.takes_varying_targets) flags |= SLUICE_MODEL_VARYING_TARGETS;
    if (model.is_adapter) flags |= SLUICE_MODEL_ADAPTER;
    Table table{.size = sizeof(Table), .flags = flags, .loss = model.loss_name, .forward = forward};
    if constexpr (requires { &Plugin::write_folder; }) {
      table.write_folder = [](void* self, const char* weights, const char* folder) {
        return guard([&] { static_cast<Plugin*>(self)->write_folder(weights, folder); });
      };
    }
    return table;
  }
};

}  // namespace sluice
